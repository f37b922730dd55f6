// The submission form: inputs that follow the cluster, and the preview's errors at their inputs.
(() => {
  "use strict";

  const form = document.getElementById("submission");
  if (!form) return;

  form.elements.cluster.addEventListener("input", ({ target }) => {
    const template = document.querySelector(`template[data-cluster="${CSS.escape(target.value)}"]`);
    for (const input of [...(template?.content.cloneNode(true).children ?? [])]) {
      const old = form.elements[input.name];
      if ([...(input.options ?? [])].some(({ value }) => value === old.value)) {
        input.value = old.value;
      }
      old.replaceWith(input);
    }
  });

  // A refusal's errors stay until something is edited: the preview does not see the uploaded code.
  let edited = !document.getElementById("refusal");
  form.addEventListener("input", () => (edited = true));

  for (const name of ["plan", "space"]) {
    form.elements[name].addEventListener("input", () => {
      const kept = form.elements[`${name}_kept`];
      if (kept) kept.checked = false;
      form.elements[`${name}_file`].value = "";
    });
  }

  const script = () => form.querySelector("#preview pre");
  let scrolled = 0;
  form.addEventListener("htmx:beforeSwap", () => (scrolled = script()?.scrollTop ?? scrolled));

  form.addEventListener("htmx:afterSwap", () => {
    script()?.scrollTo(0, scrolled);
    if (!edited) return;
    const errors = JSON.parse(document.getElementById("preview-errors").dataset.json);
    for (const box of form.querySelectorAll("[data-errors]")) {
      const name = box.dataset.errors;
      if (name === "files" || !(name in errors)) continue;
      box.textContent = errors[name].join("\n");
      form.elements[name].ariaInvalid = errors[name].length ? "true" : null;
    }
  });

  // Enter in a one-line input would spend an allocation on a half-filled form.
  form.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && event.target.matches("input:not([type=file])")) {
      event.preventDefault();
    }
  });
})();

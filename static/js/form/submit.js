// The submission form: shows the parts for the current choices, and errors beside their inputs.
(() => {
  "use strict";

  const form = document.getElementById("submission");
  if (!form) return;
  const all = (selector) => [...form.querySelectorAll(selector)];

  function showChosenParts() {
    for (const part of all("[data-if]")) {
      part.hidden = !part.dataset.is.split(" ").includes(form.elements[part.dataset.if].value);
    }
    for (const line of all("[data-about-of]")) {
      const about = form.elements[line.dataset.aboutOf].selectedOptions?.[0]?.dataset.about ?? "";
      if (line.textContent !== about) line.textContent = about;
    }
    for (const part of all("[data-unless-kept]")) {
      part.hidden = Boolean(part.closest("[data-table]").querySelector("[data-kept]:checked"));
    }
  }

  form.elements.cluster?.addEventListener("input", ({ target }) => {
    const template = document.querySelector(`template[data-cluster="${CSS.escape(target.value)}"]`);
    for (const input of [...(template?.content.cloneNode(true).children ?? [])]) {
      const old = form.elements[input.name];
      const isOffered = [...(input.options ?? [])].some(({ value }) => value === old.value);
      if (isOffered || input.name === "allocation") input.value = old.value;
      old.replaceWith(input);
    }
  });

  const inputOf = ({ dataset }) => all(`[name="${dataset.input}"]`)[dataset.index];

  function unfold(element) {
    const fold = element?.parentElement.closest("details.fold");
    if (!fold) return;
    fold.open = true;
    unfold(fold);
  }

  // An empty input shows no error beside it until a submission has failed.
  const refusal = document.getElementById("refusal");
  function showErrors(list) {
    // The preview sees neither the uploaded code nor the template's name.
    const isPreviewed = (it) => !it.closest("#saving") && it.dataset.errors !== "files";
    all("[data-errors], [data-row] .errors").filter(isPreviewed).forEach((it) => it.replaceChildren());
    all("[aria-invalid]:not([type=file])").filter(isPreviewed).forEach((it) => (it.ariaInvalid = null));
    for (const item of list.querySelectorAll(".problems li")) {
      const input = inputOf(item);
      const box =
        input?.closest("[data-row]")?.querySelector(".errors") ??
        form.querySelector(`[data-errors="${item.dataset.field}"]`);
      const isUntouched = input ? !input.value : !form.querySelector("[data-kept]:checked");
      if (!box || !isPreviewed(box) || (isUntouched && !refusal)) continue;
      const line = document.createElement("p");
      line.textContent = item.querySelector("span").textContent;
      box.append(line);
      if (input) input.ariaInvalid = "true";
      unfold(input);
    }
  }

  let isEdited = !refusal;
  form.addEventListener("input", () => {
    isEdited = true;
    showChosenParts();
  });
  addEventListener("pageshow", showChosenParts); // Back restores the choices after the page is drawn
  showChosenParts();
  if (refusal) showErrors(refusal);

  const preview = document.getElementById("preview");
  let scrolled = 0;
  preview.addEventListener("htmx:beforeSwap", () => {
    scrolled = preview.querySelector("pre")?.scrollTop ?? scrolled;
  });
  form.addEventListener("htmx:afterSwap", ({ target }) => {
    if (target !== preview) {
      form.dispatchEvent(new Event("input")); // a file has filled a table
      return;
    }
    preview.querySelector("pre")?.scrollTo(0, scrolled);
    if (isEdited) showErrors(preview);
  });

  form.addEventListener("click", (event) => {
    const item = event.target.closest(".problems a")?.parentElement;
    const input = item && inputOf(item);
    if (!input) return;
    event.preventDefault();
    unfold(input);
    setTimeout(() => {
      input.closest("details.menu")?.setAttribute("open", ""); // which this click has closed
      input.focus();
    });
  });

  // Enter must not submit, as a half-filled form would start jobs.
  form.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || !event.target.matches("input:not([type=file])")) return;
    event.preventDefault();
    event.target.closest("#saving")?.querySelector("button").click();
  });
})();

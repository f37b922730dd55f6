// The submission form: parts that follow a choice, and the preview's mistakes at their inputs.
(() => {
  "use strict";

  const form = document.getElementById("submission");
  if (!form) return;
  const all = (selector) => [...form.querySelectorAll(selector)];

  function follow() {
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

  // Until the form has been refused, an input that is still empty is not scolded where it stands.
  const refusal = document.getElementById("refusal");
  function mark(list) {
    // The preview sees neither the uploaded code nor the template's name.
    const isJudged = (it) => !it.closest("#saving") && it.dataset.errors !== "files";
    all("[data-errors], [data-row] .errors").filter(isJudged).forEach((it) => it.replaceChildren());
    all("[aria-invalid]:not([type=file])").filter(isJudged).forEach((it) => (it.ariaInvalid = null));
    for (const item of list.querySelectorAll(".problems li")) {
      const input = inputOf(item);
      const box =
        input?.closest("[data-row]")?.querySelector(".errors") ??
        form.querySelector(`[data-errors="${item.dataset.field}"]`);
      const isUntouched = input ? !input.value : !form.querySelector("[data-kept]:checked");
      if (!box || !isJudged(box) || (isUntouched && !refusal)) continue;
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
    follow();
  });
  addEventListener("pageshow", follow); // Back restores the choices after the page is drawn
  follow();
  if (refusal) mark(refusal);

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
    if (isEdited) mark(preview);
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

  // Enter in a one-line input would spend an allocation on a half-filled form.
  form.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || !event.target.matches("input:not([type=file])")) return;
    event.preventDefault();
    event.target.closest("#saving")?.querySelector("button").click();
  });
})();

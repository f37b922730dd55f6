// Shows the parts of the form that belong to the current choices.
import { all, form } from "./dom.js";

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

function offerChoicesOf(cluster) {
  const template = document.querySelector(`template[data-cluster="${CSS.escape(cluster)}"]`);
  for (const input of [...(template?.content.cloneNode(true).children ?? [])]) {
    const old = form.elements[input.name];
    const isOffered = [...(input.options ?? [])].some(({ value }) => value === old.value);
    if (isOffered || input.name === "allocation") input.value = old.value;
    old.replaceWith(input);
  }
}

form.addEventListener("input", ({ target }) => {
  if (target === form.elements.cluster) offerChoicesOf(target.value);
  showChosenParts();
});
showChosenParts();

// Shows the errors of a list beside their inputs.
import { all, byId, form } from "./dom.js";

const inputOf = ({ dataset }) => all(`[name="${dataset.input}"]`)[dataset.index];

function unfold(element) {
  const fold = element?.parentElement.closest("details.fold");
  if (!fold) return;
  fold.open = true;
  unfold(fold);
}

// An empty input shows no error beside it until a submission has failed.
export function showErrors(list) {
  // The preview sees neither what became of an upload nor the template's name.
  const isPreviewed = (it) => !it.closest("#saving") && it.dataset.errors !== "files";
  all("[data-errors], [data-row] .errors").filter(isPreviewed).forEach((it) => it.replaceChildren());
  all("[aria-invalid]:not([type=file])").filter(isPreviewed).forEach((it) => (it.ariaInvalid = null));
  for (const item of list.querySelectorAll(".problems li")) {
    const input = inputOf(item);
    const box =
      input?.closest("[data-row]")?.querySelector(".errors") ??
      form.querySelector(`[data-errors="${item.dataset.field}"]`);
    const isUntouched = input ? !input.value : !form.querySelector("[data-kept]:checked");
    if (!box || !isPreviewed(box) || (isUntouched && !byId("refusal"))) continue;
    const line = document.createElement("p");
    line.textContent = item.querySelector("span").textContent;
    box.append(line);
    if (input) input.ariaInvalid = "true";
    unfold(input);
  }
}

// Goes to the input that an item of a list of errors is about.
export function goTo(item) {
  const input = inputOf(item);
  unfold(input);
  input?.closest("details.menu")?.setAttribute("open", "");
  const place = input?.checkVisibility() ? input : byId(`id_${item.dataset.field}`);
  (place?.checkVisibility() ? place : item).scrollIntoView({ block: "center" });
  input?.focus({ preventScroll: true });
}

form.addEventListener("click", (event) => {
  const item = event.target.closest(".problems a")?.parentElement;
  if (!item) return;
  event.preventDefault();
  setTimeout(goTo, 0, item); // this click closes the menus
});

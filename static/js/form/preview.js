// The preview, which htmx fetches after each change.
import { byId, changed, form } from "./dom.js";
import { showErrors } from "./errors.js";

const RETRY_MS = 3000;
const preview = byId("preview");
let script = { isOpen: false, scrolled: 0 };
let retry;

function showOutOfDate() {
  const notice = Object.assign(document.createElement("p"), { className: "notice warning" });
  notice.textContent = "There is no preview just now. It comes back by itself.";
  preview.replaceChildren(notice);
  retry = setTimeout(() => htmx.trigger(preview, "retry"), RETRY_MS);
}

for (const name of ["htmx:sendError", "htmx:timeout", "htmx:responseError"]) {
  preview.addEventListener(name, showOutOfDate);
}
preview.addEventListener("htmx:beforeRequest", () => clearTimeout(retry));
preview.addEventListener("htmx:beforeOnLoad", ({ detail }) => {
  if (new URL(detail.xhr.responseURL).pathname === document.body.dataset.login) showOutOfDate();
});
preview.addEventListener("htmx:beforeSwap", () => {
  const fold = byId("job-script");
  if (fold) script = { isOpen: fold.open, scrolled: fold.querySelector("pre").scrollTop };
});

form.addEventListener("htmx:afterSwap", ({ target }) => {
  if (target !== preview) {
    changed(); // a file has filled a table
    return;
  }
  const fold = byId("job-script");
  if (fold) fold.open = script.isOpen;
  fold?.querySelector("pre").scrollTo(0, script.scrolled);
  if (!byId("refusal")?.hasAttribute("data-current")) showErrors(preview);
});

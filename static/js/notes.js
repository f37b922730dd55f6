// The notes editor: keeps unsaved text through page updates, and warns before leaving.
(() => {
  "use strict";

  // From the first keystroke, updates leave the form alone. It then posts the text that the
  // edit started from, which lets the server detect a conflicting edit.
  document.addEventListener("input", ({ target }) => {
    target.closest("form[data-notes]")?.setAttribute("data-keep", "");
  });

  document.addEventListener("reset", (event) => {
    const { target } = event;
    if (!target.matches("[data-notes]")) return;
    const { value, defaultValue } = target.elements.notes;
    if (value !== defaultValue && !confirm("Discard what you have written?")) {
      event.preventDefault();
      return;
    }
    target.removeAttribute("data-keep");
    const editor = target.closest("details");
    editor.open = false;
    editor.querySelector("summary").focus();
  });

  document.addEventListener("keydown", ({ target, key, ctrlKey, metaKey }) => {
    if (key === "Enter" && (ctrlKey || metaKey)) target.closest("form[data-notes]")?.requestSubmit();
  });

  // `toggle` does not bubble.
  document.addEventListener(
    "toggle",
    ({ target }) => target.matches(".note-editor[open]") && target.querySelector("textarea").focus(),
    true,
  );

  addEventListener("beforeunload", (event) => {
    const form = document.querySelector("form[data-notes][data-keep]:not([aria-busy='true'])");
    if (form && form.elements.notes.value !== form.elements.notes.defaultValue) {
      event.preventDefault();
    }
  });
})();

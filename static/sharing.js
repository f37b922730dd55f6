// Notes that are being typed, and the offer of the browser's time zone.
(() => {
  "use strict";

  // From the first keystroke, updates leave the form alone. It then still names the text that the
  // writer started from, which is how the portal notices another's change.
  document.addEventListener("input", ({ target }) => {
    target.closest("form[data-notes]")?.setAttribute("data-keep", "");
  });

  document.addEventListener("reset", ({ target }) => {
    if (!target.matches("[data-notes]")) return;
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

  const offer = document.getElementById("browser-zone");
  if (!offer) return;
  const choice = offer.form.elements.time_zone;
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const isKnown = [...choice.options].some(({ value }) => value === zone);
  const update = () => (offer.hidden = !isKnown || (choice.value || offer.dataset.default) === zone);
  offer.textContent = `Use this browser's zone, ${zone?.replaceAll("_", " ")}`;
  offer.addEventListener("click", () => {
    choice.value = zone;
    offer.form.requestSubmit();
  });
  choice.addEventListener("change", update);
  update();
})();

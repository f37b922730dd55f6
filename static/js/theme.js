// Light, dark or the system's. It blocks rendering, so that no page flashes in the other colours.
(() => {
  "use strict";

  const KEY = "qboard-theme";
  const system = matchMedia("(prefers-color-scheme: dark)");
  let choice = "system";

  function apply() {
    const theme = choice === "system" ? (system.matches ? "dark" : "light") : choice;
    document.querySelectorAll("[name=theme]").forEach((it) => (it.checked = it.value === choice));
    if (document.documentElement.dataset.theme === theme) return;
    document.documentElement.dataset.theme = theme;
    document.dispatchEvent(new Event("qboard:theme"));
  }

  function load() {
    try {
      choice = ["light", "dark"].find((it) => it === localStorage.getItem(KEY)) ?? "system";
    } catch {
      // Where storage is forbidden, a choice lasts for this page.
    }
    apply();
  }

  document.addEventListener("change", ({ target }) => {
    if (target.name !== "theme") return;
    choice = target.value;
    apply();
    try {
      localStorage.setItem(KEY, choice);
    } catch {
      // As above.
    }
  });
  system.addEventListener("change", apply);
  document.addEventListener("DOMContentLoaded", apply);
  for (const name of ["storage", "pageshow"]) addEventListener(name, load);
  load();
})();

// Saves a file as soon as the worker has fetched it, if this page saw it being fetched.
(() => {
  "use strict";

  const awaited = new Set();
  document.addEventListener("htmx:afterSettle", () => {
    document.querySelectorAll("[data-fetching]").forEach((it) => awaited.add(it.dataset.fetching));
    for (const link of document.querySelectorAll("[data-copy]")) {
      if (awaited.delete(link.dataset.copy)) link.click();
    }
  });
})();

// Keeps each <iframe data-board> fresh while it has data-live="true". TensorBoard's own
// reloading is off by default, and cannot be set below 30 seconds.
(() => {
  "use strict";

  const TICK_MS = 500;
  const REFRESH_MS = 3000;
  const boards = new WeakMap();
  let isQuiet = false; // the page's last poll found nothing new

  // False if TensorBoard is still starting, or still loading from the last refresh.
  function refresh(frame) {
    const button = frame.contentDocument?.querySelector("app-header-reload button");
    if (!button || button.disabled || button.classList.contains("loading")) return false;
    button.click();
    return true;
  }

  function tick(frame) {
    if (!boards.has(frame)) boards.set(frame, { refreshedAt: Date.now(), isStale: false });
    const board = boards.get(frame);
    const live = frame.dataset.live === "true";
    // Refresh once more after the run has ended, to get its last points.
    board.isStale ||= live && !isQuiet;
    const due = board.isStale && Date.now() - board.refreshedAt >= REFRESH_MS;
    const seen = !document.hidden && frame.getClientRects().length > 0;
    if (due && seen && refresh(frame)) {
      board.refreshedAt = Date.now();
      board.isStale = live && !isQuiet;
    }
  }

  const tickAll = () => document.querySelectorAll("iframe[data-board]").forEach(tick);
  document.addEventListener("htmx:beforeOnLoad", ({ detail }) => {
    if (detail.elt.id === "poll") isQuiet = detail.xhr.status === 304;
  });
  document.addEventListener("DOMContentLoaded", tickAll);
  tickAll();
  setInterval(tickAll, TICK_MS);
})();

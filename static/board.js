// Keeps each <iframe data-board> fresh while it has data-live="true". TensorBoard's own
// reloading is off by default, and cannot be set below 30 seconds.
(() => {
  "use strict";

  const TICK_MS = 500;
  const REFRESH_MS = 3000;
  const boards = new WeakMap();

  // False if TensorBoard is still starting, or still loading from the last refresh.
  function refresh(frame) {
    const button = frame.contentDocument?.querySelector("app-header-reload button");
    if (!button || button.disabled || button.classList.contains("loading")) return false;
    button.click();
    return true;
  }

  function tick(frame) {
    if (!boards.has(frame)) boards.set(frame, { refreshedAt: Date.now(), behind: false });
    const board = boards.get(frame);
    const live = frame.dataset.live === "true";
    // It stays behind until one refresh after the end, which brings the last points.
    board.behind ||= live;
    const due = board.behind && Date.now() - board.refreshedAt >= REFRESH_MS;
    const seen = !document.hidden && frame.getClientRects().length > 0;
    if (due && seen && refresh(frame)) {
      board.refreshedAt = Date.now();
      board.behind = live;
    }
  }

  const tickAll = () => document.querySelectorAll("iframe[data-board]").forEach(tick);
  document.addEventListener("DOMContentLoaded", tickAll);
  tickAll();
  setInterval(tickAll, TICK_MS);
})();

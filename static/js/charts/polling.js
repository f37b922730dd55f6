// Polls the API while a run is unfinished and the tab is visible.
import { setText } from "./dom.js";

const RETRY_MS = 5000;
const MAX_BACKOFF_MS = 30000;

export async function read(address, query = []) {
  const url = new URL(address, location.href);
  query.forEach(([name, value]) => url.searchParams.append(name, value));
  const response = await fetch(url, { signal: AbortSignal.timeout(60000) }).catch(() => null);
  if (response?.ok) return response.json();
  if (!response || response.status >= 500 || response.status === 429) {
    throw new Error("The portal does not answer, so the charts may be out of date. They keep trying.");
  }
  const { detail } = await response.json().catch(() => ({}));
  const cause = [401, 403].includes(response.status) ? "Sign in again, and reload." : detail;
  throw Object.assign(new Error(`The charts cannot be updated. ${cause ?? ""}`), { final: true });
}

// Calls `step` until it returns true. `wake` calls it again, and never twice at once.
// Errors are shown in `notice`, which several loops may share.
export function poll(step, pause, notice) {
  let timer, busy, due, message;

  function report(text) {
    if (text || notice.textContent === message) setText(notice, text);
    message = text;
  }

  async function wake() {
    clearTimeout(timer);
    timer = null;
    due = true;
    if (busy || document.hidden) return;
    [busy, due] = [true, false];
    const start = performance.now();
    try {
      const done = await step();
      report("");
      // Wait longer after a slow response, to reduce the load on a busy portal.
      const backoff = Math.min(3 * (performance.now() - start), MAX_BACKOFF_MS);
      if (!done) timer = setTimeout(wake, Math.max(pause, backoff));
    } catch (error) {
      report(error.message);
      if (!error.final) timer = setTimeout(wake, RETRY_MS);
    }
    busy = false;
    if (due) wake();
  }

  document.addEventListener("visibilitychange", () => (due || timer) && wake());
  queueMicrotask(wake);
  return wake;
}

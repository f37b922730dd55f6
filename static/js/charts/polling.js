// Polls the API while a run is unfinished and the tab is visible.
import { setText } from "./dom.js";

const RETRY_MS = 5000;
const MAX_BACKOFF_MS = 30000;

export function withQuery(address, query) {
  const url = new URL(address, location.href);
  query.forEach(([name, value]) => url.searchParams.append(name, value));
  return url;
}

// A loop passes the same `last` each time, and gets the same object again if nothing is new.
export async function read(address, query = [], last = {}) {
  const options = { headers: last.etag ? { "If-None-Match": last.etag } : {}, cache: "no-store", signal: AbortSignal.timeout(60000) };
  const response = await fetch(withQuery(address, query), options).catch(() => null);
  if (response?.status === 304) return last.data;
  if (response?.ok) return Object.assign(last, { data: await response.json(), etag: response.headers.get("ETag") }).data;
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

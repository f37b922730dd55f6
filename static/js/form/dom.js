import { checkSession, showNotSent } from "../drafts.js";

export const form = document.getElementById("submission");
export const all = (selector) => [...form.querySelectorAll(selector)];
export const byId = (id) => document.getElementById(id);

// Tells the preview, the draft and the form's choices that a script has changed an input.
export const changed = () => form.dispatchEvent(new Event("input"));

export class NotSent extends Error {}

export async function post(url, body) {
  const token = await checkSession();
  if (!token) throw new NotSent();
  const headers = { "X-CSRFToken": token, "HX-Request": "true" };
  body.delete?.("csrfmiddlewaretoken");
  const response = await fetch(url, { method: "POST", headers, body }).catch(() => null);
  if (response?.ok && !response.redirected) return response;
  if ([400, 413].includes(response?.status)) throw new Error("The portal refused this as too large.");
  showNotSent(response?.redirected ? "signed-out" : "not-sent");
  throw new NotSent();
}

export async function pageOf(response) {
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

export function replaceFrom(page, id) {
  const fresh = page.getElementById(id);
  byId(id).replaceWith(fresh);
  htmx.process(fresh);
}

// Uploads and pastes take turns, and the form's buttons wait for them.
let pending = Promise.resolve();
export const enqueue = (work) => (pending = pending.then(work).catch(reportError));
export async function settled() {
  for (let awaited = null; awaited !== pending; ) await (awaited = pending);
}

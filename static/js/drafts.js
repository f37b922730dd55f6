// Keeps what was typed into a form[data-draft] through a reload, Back and signing in again.
//
// A draft is in this tab's storage, encrypted with a key that only its user's pages carry, since
// any text may hold a credential. Signing out removes it, and so does another user's sign-in.

const { user, draftKey, sessionUrl } = document.body.dataset;
const PREFIX = "qboard-draft:";
const OWN = `${PREFIX}${user}:`;
const IV_BYTES = 12;
const SIGN_OUT = "#sign-out, #logout-form"; // the second is the admin panel's
const NEVER_KEPT = "[type=password], [type=file], [name=csrfmiddlewaretoken]";

// Browsers encrypt only on https and on localhost. Elsewhere, leaving a form asks first.
const keyBytes = Uint8Array.from(draftKey?.match(/../g) ?? [], (pair) => parseInt(pair, 16));
const key =
  user && crypto.subtle?.importKey("raw", keyBytes, "AES-GCM", false, ["encrypt", "decrypt"]);
const unkept = new Set();
let writing = Promise.resolve();

const nameOf = (form) => `${OWN}${location.pathname}:${form.dataset.draft}`;
const storedNames = () => Object.keys(sessionStorage).filter((name) => name.startsWith(PREFIX));

function entriesOf(form) {
  const skipped = [...form.querySelectorAll(NEVER_KEPT)].map((input) => input.name);
  return [...new FormData(form)].filter(([name]) => !skipped.includes(name));
}

export function save(form, { isSent = false } = {}) {
  const plain = new TextEncoder().encode(JSON.stringify({ entries: entriesOf(form), isSent }));
  const name = nameOf(form);
  writing = writing.then(async () => {
    try {
      const iv = crypto.getRandomValues(new Uint8Array(IV_BYTES));
      const sealed = await crypto.subtle.encrypt({ name: "AES-GCM", iv }, await key, plain);
      const text = Array.from([...iv, ...new Uint8Array(sealed)], (it) => String.fromCharCode(it));
      sessionStorage.setItem(name, btoa(text.join("")));
      unkept.delete(form);
    } catch {
      sessionStorage.removeItem(name);
      if (isSent) unkept.delete(form);
      else unkept.add(form);
    }
  });
  return writing;
}

export const exists = (form) => nameOf(form) in sessionStorage;

export async function load(form) {
  try {
    const bytes = Uint8Array.from(atob(sessionStorage[nameOf(form)]), (it) => it.charCodeAt(0));
    const cipher = { name: "AES-GCM", iv: bytes.subarray(0, IV_BYTES) };
    const plain = await crypto.subtle.decrypt(cipher, await key, bytes.subarray(IV_BYTES));
    return JSON.parse(new TextDecoder().decode(plain));
  } catch {
    return null; // the user's password has changed, and the key with it
  }
}

export function drop(form) {
  return (writing = writing.then(() => {
    sessionStorage.removeItem(nameOf(form));
    unkept.delete(form);
  }));
}

export function showNotSent(why) {
  for (const id of ["signed-out", "not-sent"]) document.getElementById(id).hidden = id !== why;
  document.getElementById(why)?.scrollIntoView({ block: "center" });
}

// The CSRF token to send a form with. Without one, a banner says why nothing can be sent.
export async function checkSession() {
  try {
    const response = await fetch(sessionUrl);
    const now = response.redirected ? {} : await response.json();
    showNotSent(now.user === user ? null : "signed-out");
    return now.user === user ? now.csrf_token : null;
  } catch {
    showNotSent("not-sent");
    return null;
  }
}

// A browser would leave the page for an error of its own, if a file had changed since its choice.
async function areFilesReadable(form) {
  for (const input of form.querySelectorAll("[type=file]")) {
    for (const file of input.files) {
      try {
        await file.slice(0, 1).arrayBuffer();
      } catch {
        input.value = "";
        input.setCustomValidity(`${file.name} has changed since you chose it. Choose it again.`);
        input.addEventListener("change", () => input.setCustomValidity(""), { once: true });
        return input.reportValidity();
      }
    }
  }
  return true;
}

async function restore(form) {
  const entries = (await load(form))?.entries;
  if (!entries) return;
  const values = (name) => entries.filter(([it]) => it === name).map(([, value]) => value);
  for (const input of form.querySelectorAll("input[name], select[name], textarea[name]")) {
    const kept = values(input.name);
    if (input.matches("[type=checkbox], [type=radio]")) input.checked = kept.includes(input.value);
    else if (kept.length) input.value = kept[0];
  }
  form.closest("details")?.setAttribute("open", "");
  form.dispatchEvent(new Event("input", { bubbles: true }));
}

// A form[data-restores-itself] calls the functions above from its own script.
const PLAIN = "form[data-draft]:not([data-restores-itself])";
let checked = null;

document.addEventListener("input", ({ target }) => {
  const form = target.closest(PLAIN);
  if (form) save(form);
});
document.addEventListener("reset", ({ target, defaultPrevented }) => {
  if (target.matches(PLAIN) && !defaultPrevented) drop(target);
});
document.addEventListener("click", ({ target }) => {
  if (target.matches("[data-drops-draft]")) drop(target.closest("form"));
});
document.addEventListener(
  "submit",
  async (event) => {
    const { target: form, submitter } = event;
    if (form.matches(SIGN_OUT)) storedNames().forEach((name) => sessionStorage.removeItem(name));
    if (!form.matches(PLAIN) || form === checked) return;
    event.preventDefault();
    if (!(await areFilesReadable(form)) || !(await checkSession())) return;
    checked = form;
    form.requestSubmit(submitter?.isConnected ? submitter : null);
    checked = null;
    if (form.ariaBusy !== "true") return; // a confirmation was declined
    unkept.delete(form);
    sessionStorage.removeItem(nameOf(form)); // a refusal brings the text back by itself
  },
  true,
);
addEventListener("beforeunload", (event) => unkept.size && event.preventDefault());

if (user) {
  const others = storedNames().filter((name) => !name.startsWith(OWN));
  others.forEach((name) => sessionStorage.removeItem(name));
  // By then, the page's other scripts listen for input.
  document.addEventListener("DOMContentLoaded", () => {
    [...document.querySelectorAll(PLAIN)].filter(exists).forEach(restore);
  });
}

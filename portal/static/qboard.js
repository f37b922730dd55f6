// What every page needs: polling that pauses and that updates in place, and careful forms.
(() => {
  "use strict";

  const USERS_OWN = ["open", "aria-busy"]; // attributes that an update leaves alone
  const here = () => location.pathname + location.search;
  const show = (id, shown) => (document.getElementById(id).hidden = !shown);
  const isSignIn = (url) => Boolean(url) && new URL(url).pathname === document.body.dataset.login;

  // Signing in again in another tab replaces the token that this page was rendered with.
  const csrfToken = () => document.cookie.match(/(?:^|; )qboard_csrf=(\w+)/)?.[1];

  // Makes `old` equal to `fresh`, touching only what differs, so that scroll, selection, focus,
  // ticks and frames survive. Elements are paired by id, or else in order.
  function patch(old, fresh) {
    if (old.nodeType !== Node.ELEMENT_NODE) {
      if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
      return;
    }
    if (old.hasAttribute("data-keep")) return;
    if (fresh.hasAttribute("data-folded") && !old.hasAttribute("data-folded")) old.open = false;
    for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
      const value = fresh.getAttribute(name);
      if (USERS_OWN.includes(name) || value === old.getAttribute(name)) continue;
      if (value === null) old.removeAttribute(name);
      else old.setAttribute(name, value);
    }
    const spare = Map.groupBy(old.childNodes, (node) => node.id || node.nodeName);
    const pairs = [...fresh.childNodes].map((node) => [
      spare.get(node.id || node.nodeName)?.shift(),
      node,
    ]);
    [...spare.values()].flat().forEach((node) => node.remove());
    // Moving a frame reloads it, so the others are placed around it.
    const isFixed = (node) => node?.matches?.("iframe, :has(iframe), :focus-within");
    let next = old.firstChild;
    for (const [kept, node] of pairs) {
      if (kept && (kept === next || (kept.id && isFixed(kept)))) next = kept.nextSibling;
      else old.insertBefore(kept ?? node, next);
      if (kept) patch(kept, node);
    }
  }

  function patchPage(html) {
    const page = new DOMParser().parseFromString(html, "text/html");
    for (const fresh of page.querySelectorAll("[data-patched]")) {
      const old = document.getElementById(fresh.id);
      if (old) patch(old, fresh);
    }
    htmx.process(document.body);
    document.dispatchEvent(new Event("qboard:patched"));
  }

  document.addEventListener("htmx:configRequest", ({ detail }) => {
    if (detail.elt.hasAttribute("data-poll")) {
      detail.path = here();
      [...detail.formData.keys()].forEach((name) => detail.formData.delete(name));
    }
    const token = csrfToken();
    if (!token) return;
    detail.headers["X-CSRFToken"] = token;
    detail.formData.delete("csrfmiddlewaretoken");
  });

  document.addEventListener("htmx:beforeRequest", (event) => {
    const polls = event.detail.elt.getAttribute("hx-trigger")?.startsWith("every");
    if (polls && document.hidden) event.preventDefault();
  });

  document.addEventListener("htmx:beforeOnLoad", (event) => {
    const { xhr, elt } = event.detail;
    const signedOut = isSignIn(xhr.responseURL);
    show("signed-out", signedOut);
    show("unreachable", xhr.status >= 500);
    if (signedOut) event.preventDefault();
    // The address may have changed meanwhile, and the answer would then undo the user's choice.
    const isCurrent = xhr.status === 200 && xhr.responseURL === location.origin + here();
    if (isCurrent && elt.hasAttribute("data-poll")) patchPage(xhr.responseText);
  });

  for (const name of ["htmx:sendError", "htmx:timeout"]) {
    document.addEventListener(name, () => show("unreachable", true));
  }

  document.addEventListener("submit", (event) => {
    const form = event.target;
    if (event.defaultPrevented || form.getAttribute("method") !== "post") return;
    const question = event.submitter?.dataset.confirm;
    if (form.ariaBusy === "true" || (question && !confirm(question))) {
      event.preventDefault();
      return;
    }
    form.ariaBusy = "true";
    const field = form.elements.csrfmiddlewaretoken;
    if (field) field.value = csrfToken() ?? field.value;
  });

  // The Back button can bring a page back as it was left.
  addEventListener("pageshow", () => {
    document.querySelectorAll("form[aria-busy]").forEach((form) => (form.ariaBusy = null));
  });

  const openMenus = () => document.querySelectorAll("details.menu[open]");
  document.addEventListener("click", ({ target }) => {
    openMenus().forEach((menu) => (menu.open = menu.contains(target)));
  });
  document.addEventListener("keydown", ({ key }) => {
    if (key === "Escape") openMenus().forEach((menu) => (menu.open = false));
  });
})();

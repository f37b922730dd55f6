// For every page: polling with in-place updates, confirmation and double-submit guards, menus.
(() => {
  "use strict";

  const PRESERVED_ATTRIBUTES = ["open", "aria-busy"]; // the user's state, which an update keeps
  const currentUrl = () => location.pathname + location.search;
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
    const isFolded = fresh.hasAttribute("data-folded");
    if (isFolded !== old.hasAttribute("data-folded")) old.open = !isFolded;
    for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
      const value = fresh.getAttribute(name);
      if (PRESERVED_ATTRIBUTES.includes(name) || value === old.getAttribute(name)) continue;
      if (value === null) old.removeAttribute(name);
      else old.setAttribute(name, value);
    }
    const unpaired = Map.groupBy(old.childNodes, (node) => node.id || node.nodeName);
    const pairs = [...fresh.childNodes].map((node) => [
      unpaired.get(node.id || node.nodeName)?.shift(),
      node,
    ]);
    [...unpaired.values()].flat().forEach((node) => node.remove());
    // Moving a frame reloads it, and a log loses its scroll, so the others are placed around them.
    const isFixed = (node) => node?.matches?.("iframe, :has(iframe, [data-log]), :focus-within");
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

  // Inside [data-in-place], sorting, filtering and paging change the address and patch the page,
  // so that its scroll, charts and frames stay as they are.
  const FILTERS = "[data-in-place] form:not([method])";
  let displayed = currentUrl();
  async function loadCurrentUrl(sender) {
    const asked = currentUrl();
    try {
      const response = await fetch(asked, { headers: { "HX-Request": "true" } });
      if (!response.ok || response.redirected) throw new Error(response.statusText);
      const html = await response.text();
      if (asked !== currentUrl()) return;
      patchPage(html);
    } catch {
      if (asked === currentUrl()) location.reload(); // a full load shows the error page
      return;
    }
    displayed = asked;
    for (const form of document.querySelectorAll(FILTERS)) {
      if (form !== sender) form.reset(); // in the sender, the user may still be typing
    }
    document.querySelectorAll("[data-in-place] .scroll").forEach((it) => (it.scrollTop = 0));
  }

  function navigate(event, query) {
    event.preventDefault();
    const kept = new URLSearchParams([...new URLSearchParams(query)].filter(([, value]) => value));
    history.pushState(null, "", location.pathname + (kept.size ? `?${kept}` : ""));
    return loadCurrentUrl(event.target);
  }

  document.addEventListener("click", async (event) => {
    const link = event.target.closest("[data-in-place] a[href^='?']");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    const paged = link.closest(".pager")?.closest("[data-in-place]");
    await navigate(event, link.search);
    if (paged?.getBoundingClientRect().top < 0) paged.scrollIntoView();
  });
  document.addEventListener("submit", (event) => {
    if (event.target.matches(FILTERS)) navigate(event, new FormData(event.target));
  });
  document.addEventListener("change", ({ target }) => {
    if (target.matches(`${FILTERS} :is(select, [type=checkbox])`)) target.form.requestSubmit();
  });
  addEventListener("popstate", () => {
    if (displayed !== currentUrl() && document.querySelector("[data-in-place]")) loadCurrentUrl();
  });

  document.addEventListener("htmx:configRequest", ({ detail }) => {
    if (detail.elt.hasAttribute("data-poll")) {
      detail.path = currentUrl();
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
    if (elt.hasAttribute("data-poll")) show("no-access", [403, 404].includes(xhr.status));
    if (signedOut) event.preventDefault();
    // The address may have changed meanwhile, and the answer would then undo the user's choice.
    const isCurrent = xhr.status === 200 && xhr.responseURL === location.origin + currentUrl();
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
    if (key !== "Escape") return;
    for (const menu of openMenus()) {
      if (menu.contains(document.activeElement)) menu.querySelector("summary").focus();
      menu.open = false;
    }
  });
})();

// Follows the open log. Text is only ever added, so scroll and selection stay where they are.
(() => {
  "use strict";

  const INTERVAL_MS = 1500;
  const MAX_CHARACTERS = 2 ** 21; // kept in the page while it follows the end
  const started = new WeakSet();
  const asked = (name) => new URLSearchParams(location.search).get(name);
  const choose = (id) => asked("log") === id || history.replaceState(null, "", `?log=${id}`);
  const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

  // Null when there is no answer; the page's own polling tells the user why.
  async function read(box, query) {
    try {
      const response = await fetch(`${box.dataset.log}?${query}`);
      return response.ok && !response.redirected ? await response.json() : null;
    } catch {
      return null;
    }
  }

  function textSpan({ text, start }) {
    const span = document.createElement("span");
    span.textContent = text;
    span.dataset.start = start;
    return span;
  }

  async function follow(box) {
    const [earlier, pre, later] = box.children;
    const rest = document.createTextNode("");
    const isAtEnd = () => box.scrollHeight - box.scrollTop - box.clientHeight < 24;
    const isSelecting = () => !getSelection().isCollapsed && box.contains(getSelection().anchorNode);
    let first = null;
    let end = null;

    function add(part, followsEnd = (end === null || isAtEnd()) && !isSelecting()) {
      if (part.text && rest.parentNode?.matches("mark")) rest.parentNode.replaceWith(rest); // it has ended
      if (end === null) {
        pre.replaceChildren(rest);
        first = part.start;
      } else if (part.start > end) {
        const text = `\n[${part.start - end} bytes are skipped here. The download has them.]\n\n`;
        rest.before(textSpan({ text, start: end }));
      }
      if (part.gap) Object.assign(box.previousElementSibling, { textContent: part.gap, hidden: false });
      if (part.text) rest.before(textSpan(part));
      if (rest.data !== part.rest) rest.data = part.rest;
      end = part.end;
      while (followsEnd && pre.childElementCount > 1 && pre.textContent.length > MAX_CHARACTERS) {
        pre.firstElementChild.remove();
        first = Number(pre.firstElementChild.dataset.start);
      }
      earlier.hidden = first === 0;
      pre.classList.toggle("blank", !pre.childElementCount && !rest.data);
      if (followsEnd) box.scrollTop = box.scrollHeight;
    }

    async function addEarlier() {
      const part = await read(box, `before=${first}`);
      if (part?.end !== first) return; // a second click asked for the same lines
      const below = box.scrollHeight - box.scrollTop;
      pre.prepend(textSpan(part));
      first = part.start;
      earlier.hidden = first === 0;
      box.scrollTop = box.scrollHeight - below;
    }

    // Shows the line that starts at this offset, marked, and goes on only when asked to.
    async function openAt(offset) {
      let part = await read(box, `at=${encodeURIComponent(offset)}`);
      while (part?.has_more && !part.text) part = await read(box, `at=${part.end}`); // a long progress bar
      if (!part) return;
      add(part, false);
      const line = pre.firstElementChild?.firstChild ?? rest;
      if (line !== rest) line.splitText(line.data.indexOf("\n"));
      const mark = document.createElement("mark");
      line.replaceWith(mark);
      mark.append(line);
      if (first) await addEarlier();
      box.scrollTop += mark.getBoundingClientRect().top - box.getBoundingClientRect().top - box.clientHeight / 3;
      while (part.has_more) {
        later.hidden = false;
        await new Promise((resolve) => (later.onclick = resolve));
        const next = await read(box, `at=${end}`);
        if (next) add((part = next), false);
      }
      later.hidden = true;
    }

    earlier.addEventListener("click", addEarlier);
    if (asked("at") && box.id === `log-${asked("log")}`) await openAt(asked("at"));
    else box.scrollTop = box.scrollHeight;
    while (box.isConnected) {
      const part = document.hidden ? null : await read(box, `from=${end ?? ""}`);
      if (part && (part.end !== end || part.rest !== rest.data)) add(part);
      if (part?.has_more) continue;
      if (part?.finished) return;
      await sleep(INTERVAL_MS);
    }
  }

  function start() {
    const box = document.querySelector("[data-log]");
    if (!box || started.has(box)) return;
    started.add(box);
    const id = box.id.replace("log-", "");
    document.querySelector("#log-choice select").value = id;
    // An update may switch to a failed rank's log. Pin this one once the user interacts with it.
    for (const name of ["pointerdown", "wheel", "keydown"]) {
      box.addEventListener(name, () => choose(id), { once: true, passive: true });
    }
    follow(box);
  }

  // Before htmx sees the change, since it asks for the page at its present address.
  document.addEventListener(
    "change",
    ({ target }) => target.name === "log" && choose(target.value),
    { capture: true },
  );
  document.addEventListener("qboard:patched", start);
  start();
})();

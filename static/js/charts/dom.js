// Building elements. Children are nodes or plain text, never markup.
export function createElement(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export const partsOf = (root) =>
  Object.fromEntries([...root.querySelectorAll("[data-part]")].map((it) => [it.dataset.part, it]));

// Shows the text, or hides the element if there is none.
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
  element.hidden = !text;
}

// Moves only the children that are out of place, as moving one takes its focus.
export function setChildren(parent, children) {
  const wanted = new Set(children);
  [...parent.children].filter((it) => !wanted.has(it)).forEach((it) => it.remove());
  children.forEach((child, at) => {
    if (parent.children[at] !== child) parent.insertBefore(child, parent.children[at] ?? null);
  });
}

export const pluralize = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

// The seconds in the unit for an axis that reaches this far, and its suffix
export const timeUnit = (seconds) => (seconds > 10800 ? [3600, " h"] : seconds > 300 ? [60, " min"] : [1, " s"]);

export const matcher = (input) => {
  const words = input.value.toLowerCase().split(/\s+/);
  return (text) => words.every((word) => text.toLowerCase().includes(word));
};

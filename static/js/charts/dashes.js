// The patterns that tell apart a chart's curves of one colour, and their key.
import { createElement } from "./dom.js";

const PATTERNS = [[], [7, 3], [2, 2], [7, 2, 2, 2], [13, 3], [4, 4], [13, 3, 3, 3], [2, 5]];

const pattern = (place) => PATTERNS[place % PATTERNS.length];

export const dash = (place) => pattern(place).map((it) => `${it}px`).join(",") || "solid";

// An entry of a chart's key. `look` is a place among the patterns, "band" or "thin".
export function keyEntry(name, look) {
  const [svg, line] = ["svg", "line"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  const stroke = { band: { "stroke-width": 10, opacity: 0.25 }, thin: { "stroke-width": 0.8 } }[look];
  const attributes = { x2: 28, y1: 5, y2: 5, stroke: "currentColor", ...(stroke ?? { "stroke-width": 1.6, "stroke-dasharray": pattern(look).join(" ") }) };
  Object.entries(attributes).forEach(([key, value]) => line.setAttribute(key, value));
  Object.entries({ width: 28, height: 10, "aria-hidden": true }).forEach(([key, value]) => svg.setAttribute(key, value));
  svg.append(line);
  return createElement("span", {}, svg, " ", name);
}

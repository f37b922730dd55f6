// The lines of a panel, as checkboxes that all its charts share.
import { setChildren, pluralize, createElement, matcher, setText } from "./dom.js";
import { TONES } from "./plot.js";

const MAX_SHOWN = 100;
const MAX_LISTED = 200;
const MANY = 12;

export class Legend {
  lines = new Map();

  // At first, `initialCount` lines are shown.
  constructor(parts, initialCount, onChange) {
    Object.assign(this, { parts, initialCount, onChange });
    parts["line-filter"].oninput = () => this.list();
    parts.all.onclick = () => this.choose(this.matching().slice(0, MAX_SHOWN));
    parts.none.onclick = () => this.choose([]);
  }

  shown() {
    return [...this.lines.values()].filter(({ box }) => box.checked).map(({ id, name, tone, runs }) => ({ id, name, tone, runs }));
  }

  // A line keeps its colour and its tick for as long as it is listed.
  update(lines) {
    const old = this.lines;
    const kept = lines.flatMap(({ id }) => old.get(id) ?? []);
    const uses = Array.from({ length: TONES }, (_, tone) => kept.filter((it) => it.tone === tone).length);
    let freeSlots = this.initialCount - kept.filter(({ box }) => box.checked).length;
    this.lines = new Map(lines.map(({ id, name, runs }) => {
      let line = old.get(id);
      if (!line) {
        line = this.entry(id, uses.indexOf(Math.min(...uses)), freeSlots-- > 0);
        uses[line.tone] += 1;
      }
      line.name = line.label.title = name;
      line.runs = runs;
      setText(line.text, runs?.length > 1 ? `${name} (${runs.length} runs)` : name);
      return [id, line];
    }));
    this.list();
  }

  entry(id, tone, checked) {
    const onchange = () => {
      this.list();
      this.onChange();
    };
    const [box, text] = [createElement("input", { type: "checkbox", checked, onchange }), createElement("span")];
    return { id, tone, box, text, label: createElement("label", { className: `tone-${tone}` }, box, text) };
  }

  matching() {
    const matches = matcher(this.parts["line-filter"]);
    return [...this.lines.values()].filter(({ name }) => matches(name));
  }

  choose(lines) {
    this.lines.forEach((line) => (line.box.checked = lines.includes(line)));
    this.list();
    this.onChange();
  }

  list() {
    const { parts, lines } = this;
    const [matching, shown] = [this.matching(), this.shown().length];
    lines.forEach(({ box }) => (box.disabled = !box.checked && shown >= MAX_SHOWN));
    setChildren(parts.legend, matching.slice(0, MAX_LISTED).map(({ label }) => label));
    parts.legend.hidden = !lines.size;
    parts["line-tools"].hidden = lines.size <= Math.min(MANY, this.initialCount) && !parts["line-filter"].value;
    const rest = matching.length > MAX_LISTED ? ` Filter to list those after the first ${MAX_LISTED}.` : "";
    setText(parts["line-count"], `${shown} of ${pluralize(lines.size, "line")} shown.${rest}`);
  }
}

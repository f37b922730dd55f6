// An experiment's analysis: the best so far, which parameters mattered, and each one's effect.
import { setChildren, pluralize, createElement, partsOf, setText } from "./dom.js";
import { parallelFigure } from "./parallel.js";
import { FileLinks, Plot, colour } from "./plot.js";
import { poll, read } from "./polling.js";
import { parameterFigure, progressFigure } from "./sweep.js";

const INTERVAL_MS = 10000;
const INITIAL_CHARTS = 8;
const MAX_BARS = 10;
const PARALLEL_NOTE = "Stronger blue is better, orange is the best, and dashed red has no result. Drag a box over an axis to keep the lines in it.";

export class Analysis {
  plots = new Map();
  limit = INITIAL_CHARTS;
  version = 0;
  last = {};
  kept = null; // the runs that are selected in the parallel coordinates

  constructor(root) {
    const parts = partsOf(root);
    Object.assign(this, { root, parts });
    this.show = poll(() => this.draw(), INTERVAL_MS, parts.error);
    poll(() => this.load(), INTERVAL_MS, parts.error);
    this.progress = new Plot("Best so far", this.show);
    parts.overview.prepend(this.progress.element);
    this.parallel = new Plot("Parallel coordinates", this.show);
    parts.parallel.append(this.parallel.element);
    this.clear = createElement("button", { type: "button", hidden: true, onclick: () => this.select(null) }, "Show all");
    this.parallel.files.element.before(this.clear);
    this.importanceFiles = new FileLinks("Which parameters mattered");
    parts["importance-head"].append(this.importanceFiles.element);
    parts.log.onchange = this.show;
    parts.more.onclick = () => {
      this.limit += 2 * INITIAL_CHARTS;
      this.show();
    };
    document.addEventListener("qboard:theme", this.show);
  }

  async load() {
    const data = await read(this.root.dataset.analysis, [], this.last).catch((error) => {
      this.root.hidden = false; // so that the error is visible
      throw error;
    });
    this.root.hidden = data.total < 2;
    if (JSON.stringify(data) !== JSON.stringify(this.data)) {
      this.data = data;
      this.version += 1;
      this.describe();
      this.show();
    }
    return data.finished;
  }

  describe() {
    const { parts, data } = this;
    parts.overview.hidden = parts.tools.hidden = !data.best_so_far.length;
    parts.parallel.hidden = !data.parallel.length;
    if (parts.overview.hidden) {
      setText(parts.status, data.finished ? "No run gave an objective, so there is nothing to analyse." : "It begins when a run ends with an objective.");
      return;
    }
    const message = [
      data.grouped && "Each dot or line is the mean of a group whose runs have all ended.",
      data.sampled < data.ended && `From an even sample of ${data.sampled.toLocaleString("en")} of the ${pluralize(data.ended, `ended ${this.noun}`)}, and the best ones. The best-so-far line counts them all.`,
      data.more_parameters && `Only the first ${data.parameters.length} parameters that vary are looked at.`,
    ];
    setText(parts.status, message.filter(Boolean).join(" "));
    parts.importance.hidden = !data.parameters.length;
    parts.method.hidden = parts.effects.hidden = !data.importance.length;
    this.importanceFiles.set(this.root.dataset.figure, data.importance.length && [["chart", "importance"]]);
    setText(parts.verdict, this.verdict());
    parts.effects.replaceChildren(...data.importance.slice(0, MAX_BARS).map(({ name, share, significant }) => {
      const bar = createElement("div", { className: significant ? "significant" : "" });
      bar.style.width = `${100 * share}%`;
      return createElement("tr", {},
        createElement("th", { scope: "row", title: name }, name),
        createElement("td", {}, createElement("div", { className: "track" }, bar)),
        createElement("td", {}, `${Math.round(100 * share)}%`),
        createElement("td", { className: "muted" }, significant ? "clear" : "may be chance"));
    }));
  }

  get noun() {
    return this.data.grouped ? "group" : "run";
  }

  // Each selection narrows the one before.
  select(ids) {
    this.kept = ids && new Set(ids);
    this.clear.hidden = !ids;
    this.version += 1;
    this.show();
  }

  verdict() {
    const { importance, sampled, min_runs: needed } = this.data;
    if (sampled < needed) return `Too few ${this.noun}s to tell: it takes ${needed} that have ended, and there ${sampled === 1 ? "is" : "are"} ${sampled}.`;
    if (!importance.length) return "This cannot be measured: the objective does not vary, or too few runs share each value.";
    if (!importance.some((it) => it.significant)) return `No parameter stands out from chance in ${pluralize(sampled, this.noun)}.`;
    return importance.length > MAX_BARS ? `The strongest ${MAX_BARS} of ${importance.length}.` : "";
  }

  async draw() {
    const { parts, data, plots } = this;
    if (!data?.best_so_far.length) return true;
    // The order is settled once, so that charts do not jump about during a search.
    const strongest = data.importance.map(({ name }) => name);
    const byName = new Map(data.parameters.map((it) => [it.name, it]));
    const names = [...new Set([...plots.keys(), ...strongest, ...byName.keys()])].filter((it) => byName.has(it));
    const shown = names.slice(0, this.limit);
    shown.filter((name) => !plots.has(name)).forEach((name) => plots.set(name, new Plot(name, this.show)));
    setChildren(parts.grid, shown.map((name) => plots.get(name).element));
    parts.grid.hidden = !shown.length;
    setText(parts.more, names.length > shown.length ? `Show more parameters (${names.length - shown.length})` : "");
    const log = parts.log.checked;
    await this.paint(this.progress, () => progressFigure(data, log), "progress");
    if (data.parallel.length) await this.paint(this.parallel, () => parallelFigure(data, this.kept), "parallel");
    for (const name of shown) await this.paint(plots.get(name), () => parameterFigure(data, log, byName.get(name)), "parameter", name);
    return true;
  }

  async paint(plot, figure, kind, name) {
    const log = this.parts.log.checked;
    plot.files.set(this.root.dataset.figure, [["chart", kind], ["log", log], ...(name ? [["name", name]] : [])]);
    const signature = `${this.version} ${log} ${colour("card")}`;
    if (!plot.isVisible || plot.drawn === signature) return;
    const isCut = log && this.data.runs.some(({ objective }) => typeof objective === "number" && objective <= 0);
    setText(plot.note, kind === "parallel" ? PARALLEL_NOTE : isCut ? "The log scale leaves out values of zero or less." : "");
    const point = (isOver) => () => plot.canvas.classList.toggle("on-run", isOver);
    await plot.draw(figure, {
      plotly_click: ({ points, event }) => this.open(points[0].customdata, event),
      plotly_hover: point(true),
      plotly_unhover: point(false),
      plotly_selected: (found) => found?.points.length && this.select(found.points.map((it) => it.customdata)),
      plotly_doubleclick: () => (kind === "parallel" ? this.select(null) : window.Plotly.relayout(plot.canvas, { "xaxis.autorange": true, "yaxis.autorange": true })),
    });
    plot.drawn = signature;
  }

  open(id, event) {
    const address = this.root.dataset.run.replace(/0\/$/, `${id}/`);
    if (event.ctrlKey || event.metaKey) window.open(address);
    else location.assign(address);
  }
}

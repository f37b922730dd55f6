// A panel with a chart for each tag. Its lines are a run's sources, or several runs and groups.
import { Curve } from "./curve.js";
import { setChildren, matcher, partsOf, setText } from "./dom.js";
import { Legend } from "./legend.js";
import { poll, read } from "./polling.js";

const INTERVAL_MS = 3000;
const MORE = 12;
const MAX_TICKED = 50;

export class Curves {
  charts = new Map();
  ticked = [];
  selection = []; // the query that gave the lines
  last = {};

  constructor(root) {
    const parts = partsOf(root);
    Object.assign(this, { root, parts, limit: Number(root.dataset.charts) });
    this.legend = new Legend(parts, Number(root.dataset.lines), () => this.show());
    this.restore();
    parts.smoothing.oninput = parts.filter.oninput = () => this.adjust();
    parts.log.onchange = () => {
      this.charts.forEach((chart) => chart.zoomTo({ x: chart.zoom.x })); // y's range is in the old scale
      this.adjust();
    };
    parts.x.onchange = () => {
      this.charts.forEach((chart) => chart.zoomTo({}));
      this.adjust();
    };
    parts.group?.addEventListener("change", () => {
      this.legend.update([]); // a group and its first run have one id
      this.adjust();
      this.reload();
    });
    parts.more.onclick = () => {
      this.limit += MORE;
      this.show();
    };
    document.addEventListener("qboard:theme", () => this.show());
    // Two loops, so that a zoom need not wait for the index, nor ask for it.
    this.show = poll(() => this.draw(), INTERVAL_MS, parts.error);
    this.reload = poll(() => this.load(), INTERVAL_MS, parts.error);
    if ("ticks" in root.dataset) this.followTicks();
  }

  // The settings last as long as the tab, so they survive adding a run to a comparison.
  restore() {
    this.key = `qboard:charts:${location.pathname}`;
    const { smoothing, log, filter, x, group = {} } = this.parts;
    try {
      const kept = JSON.parse(sessionStorage.getItem(this.key));
      if (kept) [smoothing.value, log.checked, filter.value, x.value = "step", group.checked = true] = kept;
    } catch {
      this.key = null; // the browser allows no storage
    }
    setText(this.parts.amount, smoothing.value);
  }

  adjust() {
    const { smoothing, log, filter, amount, x, group } = this.parts;
    setText(amount, smoothing.value);
    if (this.key) sessionStorage.setItem(this.key, JSON.stringify([smoothing.value, log.checked, filter.value, x.value, group?.checked]));
    this.show();
  }

  get settings() {
    return { smoothing: this.parts.smoothing.valueAsNumber, log: this.parts.log.checked, x: this.parts.x.value };
  }

  followTicks() {
    const readTicks = () => {
      const ticked = [...document.querySelectorAll("input[name=run]:checked")].map((box) => box.value);
      if (`${ticked}` === `${this.ticked}`) return;
      this.ticked = ticked;
      this.reload();
    };
    // Later, as the table's own handlers may tick further boxes.
    for (const name of ["change", "click", "qboard:patched"]) document.addEventListener(name, () => setTimeout(readTicks));
    addEventListener("pageshow", readTicks);
    this.parts.best.onchange = () => this.reload();
    readTicks();
  }

  showSoon() {
    setTimeout(this.show, 300);
  }

  async load() {
    const { best, hint, group } = this.parts;
    const query = [...new URL(this.root.dataset.curves, location.href).searchParams];
    query.push(...this.ticked.slice(0, MAX_TICKED).map((id) => ["run", id]));
    if (best) query.push(["best", best.value]);
    if (group) query.push(["group", group.checked]);
    this.index = await read(this.root.dataset.curves.split("?")[0], query, this.last);
    this.selection = query;
    if (group) group.parentElement.hidden = group.checked && !this.index.lines.some(({ runs }) => runs.length > 1);
    this.legend.update(this.index.charts.length ? this.index.lines : []);
    if (best) {
      const isAlone = this.index.lines.length < 2 && best.value !== "0";
      this.parts["best-label"].hidden = isAlone;
      const advice = this.ticked.length > MAX_TICKED ? `Only the first ${MAX_TICKED} ticked runs are drawn.` : "Tick runs in the table to add their curves.";
      setText(hint, isAlone ? "" : advice);
    }
    this.show();
    return this.index.finished;
  }

  async draw() {
    if (!this.index) return true;
    const { parts, index, charts } = this;
    const matches = matcher(parts.filter);
    const matching = index.charts.filter(({ tag }) => matches(tag));
    const shown = matching.slice(0, this.limit);
    for (const [tag, chart] of charts) {
      // A zoomed chart that the filter hides is kept, with its zoom.
      if (shown.some((it) => it.tag === tag) || chart.zoom.x || chart.zoom.y) continue;
      chart.plot.discard();
      charts.delete(tag);
    }
    shown.filter(({ tag }) => !charts.has(tag)).forEach(({ tag }) => charts.set(tag, new Curve(this, tag)));
    setChildren(parts.grid, shown.map(({ tag }) => charts.get(tag).plot.element));

    const left = matching.length - shown.length;
    setText(parts.more, left ? `Show more charts (${left.toLocaleString("en")})` : "");
    setText(parts.status, shown.length ? "" : this.emptyMessage());
    parts.tools.hidden &&= !index.charts.length;
    const results = await Promise.allSettled(shown.map((about) => charts.get(about.tag).update(about)));
    const failure = results.find(({ status }) => status === "rejected");
    if (failure) throw failure.reason;
    return true;
  }

  emptyMessage() {
    if (this.index.charts.length) return "No metric matches the filter.";
    if (this.parts.best?.value === "0" && !this.ticked.length) return "No run is chosen.";
    return this.index.finished ? "There are no curves." : "No curves yet. They appear as soon as a value is printed or logged.";
  }
}

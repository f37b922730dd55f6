// One tag's chart. Zooming in fetches that range of steps in more detail.
import { createElement, setText, timeUnit } from "./dom.js";
import { EDGE_AXIS, MARGIN, Plot, axis, colour } from "./plot.js";
import { read } from "./polling.js";
import { attemptMarks, chartNotes, tracesOf } from "./traces.js";

const POINTS_IN_ALL = 16000;
const LINES_IN_ONE_TOOLTIP = 10;

export class Curve {
  curves = [];
  zoom = {}; // x and y, each a range; absent for all of it
  gap = 1; // between the points of the sparsest curve
  unit = [1, ""]; // of the x axis: the steps or seconds in it, and its suffix

  constructor(panel, tag) {
    Object.assign(this, { panel, tag });
    this.plot = new Plot(tag, () => panel.show());
    this.plot.element.dataset.tag = tag;
    const button = (sign, title, onclick) =>
      createElement("button", { type: "button", title, ariaLabel: `${title}: ${tag}`, onclick }, sign);
    this.whenZoomed = [
      button("←", "Earlier", () => this.move(1, -0.5)),
      button("→", "Later", () => this.move(1, 0.5)),
      button("−", "Zoom out", () => this.move(2, 0)),
      button("Reset", "Reset zoom", () => this.zoomTo({})),
    ];
    this.zoomIn = button("+", "Zoom in", () => this.move(0.5, 0));
    this.whenZoomed.forEach((it) => (it.hidden = true));
    this.plot.files.element.before(...this.whenZoomed, this.zoomIn);
  }

  move(scale, shift) {
    const range = this.zoom.x ?? this.plot.canvas.layout?.xaxis.range;
    if (!range) return;
    const width = range[1] - range[0];
    const [middle, half] = [range[0] + width * (0.5 + shift), Math.max((width * scale) / 2, 1 / this.unit[0])];
    this.zoomTo({ x: [middle - half, middle + half] });
  }

  zoomTo(zoom) {
    this.zoom = zoom;
    const isWhole = !zoom.x && !zoom.y;
    if (isWhole && this.whenZoomed.includes(document.activeElement)) this.zoomIn.focus();
    this.whenZoomed.forEach((it) => (it.hidden = isWhole));
    this.panel.show();
  }

  dragged(change) {
    const moved = ["x", "y"].filter((it) => Object.keys(change).some((key) => key.startsWith(`${it}axis.range`)));
    const ranges = moved.map((it) => [it, [...this.plot.canvas.layout[`${it}axis`].range]]);
    if (moved.length) this.zoomTo({ ...this.zoom, ...Object.fromEntries(ranges) });
  }

  // What the points and the saved file share. `margin` is in steps or seconds.
  query(lines, margin) {
    const query = [...this.panel.selection, ["x", this.panel.settings.x], ...lines.map(({ id }) => ["line", id])];
    if (!this.zoom.x) return query;
    const whole = (it) => BigInt(Math.round(Math.max(Math.min(it, 9.2e18), -9.2e18)));
    const [low, high] = this.zoom.x.map((it) => it * this.unit[0]);
    return [...query, ["from", whole(low - margin)], ["to", whole(high + margin)]];
  }

  // Fetches and draws only what has changed. `about` is the chart's entry in the panel's index.
  async update(about) {
    if (!this.plot.isVisible) return;
    const { legend, root } = this.panel;
    const lines = legend.shown();
    const { smoothing, log, x } = this.panel.settings;
    const points = Math.max(Math.min(1000, Math.floor(POINTS_IN_ALL / lines.length)), 200);
    // A little more than the view, so that lines run to its edges
    const query = [["tag", this.tag], ["points", points], ...this.query(lines, this.gap)];
    const wanted = `${query}|${about.count}|${about.last_time}|${lines.map((it) => it.runs)}|${this.panel.index.finished}`;
    if (wanted !== this.fetched) {
      const { curves } = lines.length ? await read(root.dataset.points, query) : { curves: [] };
      if (!this.zoom.x) {
        const spans = curves.map(({ steps, count }) => (2 * (steps?.at(-1) - steps?.[0])) / count || 1);
        this.gap = Math.max(1, ...spans);
        this.unit = x === "time" ? timeUnit(Math.max(...curves.map(({ seconds }) => seconds.at(-1) ?? 0))) : [1, ""];
      }
      this.curves = curves.map((it) => ({ ...it, x: it.steps ?? it.seconds.map((second) => second / this.unit[0]) }));
      this.fetched = wanted;
    }
    const forFile = [["name", this.tag], ["smoothing", smoothing], ["log", log], ...this.query(lines, 0)];
    this.plot.files.set(root.dataset.figure, this.curves.some((it) => it.x.length) && forFile);
    const signature = JSON.stringify([wanted, this.zoom, this.panel.settings, lines, colour("card")]);
    if (signature === this.drawn) return;
    if (this.plot.canvas._dragging) return this.panel.showSoon(); // drawing would end the drag
    await this.plot.draw(() => this.figure(about, lines), {
      plotly_relayout: (change) => this.dragged(change),
      plotly_doubleclick: () => this.zoomTo({}),
    });
    this.drawn = signature;
  }

  figure(about, lines) {
    const { smoothing, log } = this.panel.settings;
    const { curves } = this;
    const unit = this.unit[1];
    const variantsOf = (own) => [...new Set(own.map(({ variant }) => variant))];
    const hasVariants = lines.some(({ id }) => variantsOf(curves.filter(({ line }) => line === id)).length > 1);
    const variants = hasVariants ? variantsOf(curves) : [];
    const traces = lines.flatMap(({ id, name, tone }) =>
      curves.filter(({ line }) => line === id).flatMap((curve) => {
        const full = [name, curve.member && curve.source, hasVariants && curve.variant].filter(Boolean).join(" · ");
        return tracesOf(curve, { name: full, tone, dashIndex: Math.max(variants.indexOf(curve.variant), 0), smoothing });
      }));
    const key = variants.map((name, place) => [name, place]);
    if (curves.some(({ std }) => std)) key.push(["mean ± 1 standard deviation", "band"]);
    if (curves.some(({ member }) => member)) key.push(["one run, where it is not in the mean", "thin"]);
    setText(this.plot.note, curves.length ? chartNotes(curves, log, unit) : "None of the chosen lines has this metric.");
    const range = (it) => (it ? { range: [...it], autorange: false } : { autorange: true });
    const steps = { type: "linear", exponentformat: "SI", ticksuffix: unit, hoverformat: unit ? ".4~g" : ",d", showgrid: false, showline: true, ticks: "outside", tickcolor: colour("line") };
    const spike = { spikecolor: colour("edge"), spikethickness: -1, spikedash: "solid", unifiedhovertitle: { text: `${unit ? `%{x:.4~g}${unit}` : "step %{x:,d}"}${smoothing ? ", smoothed (raw)" : ""}` } };
    const attempts = unit ? [] : about.attempts;
    const layout = {
      xaxis: axis({ ...steps, ...spike, ...range(this.zoom.x) }),
      yaxis: axis({ type: log ? "log" : "linear", ...range(this.zoom.y) }),
      yaxis2: { ...EDGE_AXIS },
      margin: { ...MARGIN, t: attempts.length ? 20 : MARGIN.t },
      shapes: attemptMarks(attempts),
      hovermode: this.curves.length > LINES_IN_ONE_TOOLTIP ? "closest" : "x unified",
    };
    return { traces, layout, key };
  }
}

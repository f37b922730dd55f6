// One tag's chart. Zooming in fetches that range of steps in more detail.
import { createElement, setText } from "./dom.js";
import { EDGE_AXIS, MARGIN, Plot, axis, colour } from "./plot.js";
import { read } from "./polling.js";
import { attemptMarks, chartNotes, tracesOf } from "./traces.js";

const POINTS_IN_ALL = 16000;
const LINES_IN_ONE_TOOLTIP = 10;

export class Curve {
  curves = [];
  zoom = {}; // x and y, each a range; absent for all of it
  gap = 1; // between the points of the sparsest curve

  constructor(panel, tag) {
    Object.assign(this, { panel, tag });
    this.plot = new Plot(tag, () => panel.show());
    this.plot.element.dataset.tag = tag;
    const button = (sign, title, onclick) =>
      createElement("button", { type: "button", title, ariaLabel: `${title}: ${tag}`, onclick }, sign);
    this.whenZoomed = [
      button("←", "Earlier steps", () => this.move(1, -0.5)),
      button("→", "Later steps", () => this.move(1, 0.5)),
      button("−", "Zoom out", () => this.move(2, 0)),
      button("Reset", "Reset zoom", () => this.zoomTo({})),
    ];
    this.zoomIn = button("+", "Zoom in", () => this.move(0.5, 0));
    this.whenZoomed.forEach((it) => (it.hidden = true));
    this.plot.head.append(...this.whenZoomed, this.zoomIn);
  }

  move(scale, shift) {
    const range = this.zoom.x ?? this.plot.canvas.layout?.xaxis.range;
    if (!range) return;
    const width = range[1] - range[0];
    const [middle, half] = [range[0] + width * (0.5 + shift), Math.max((width * scale) / 2, 1)];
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

  query(lines) {
    const points = Math.max(Math.min(1000, Math.floor(POINTS_IN_ALL / lines.length)), 200);
    const query = [["tag", this.tag], ["points", points], ...lines.map(({ id }) => ["line", id])];
    if (!this.zoom.x) return query;
    // A little more than the view, so that lines run to its edges.
    const step = (it) => BigInt(Math.round(Math.max(Math.min(it, 9.2e18), -9.2e18)));
    return [...query, ["from", step(this.zoom.x[0] - this.gap)], ["to", step(this.zoom.x[1] + this.gap)]];
  }

  // Fetches and draws only what has changed. `about` is the chart's entry in the panel's index.
  async update(about) {
    if (!this.plot.isVisible) return;
    const { legend, root } = this.panel;
    const lines = legend.shown();
    const query = this.query(lines);
    const wanted = `${query}|${about.count}|${about.last_time}`;
    if (wanted !== this.fetched) {
      const { curves } = lines.length ? await read(root.dataset.points, query) : { curves: [] };
      [this.curves, this.fetched] = [curves, wanted];
      if (!this.zoom.x) {
        this.gap = Math.max(1, ...curves.map(({ steps, count }) => (2 * (steps.at(-1) - steps[0])) / count || 1));
      }
    }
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
    const traces = lines.flatMap(({ id, name, tone }) =>
      this.curves.filter(({ line }) => line === id).flatMap((curve, dashIndex, all) => {
        const full = all.length > 1 && curve.source !== name ? `${name} · ${curve.source}` : name;
        return tracesOf(curve, { name: full, tone, dashIndex, smoothing });
      }));
    const isEmpty = !this.curves.length;
    setText(this.plot.note, isEmpty ? "None of the chosen lines has this tag." : chartNotes(this.curves, log));
    const range = (it) => (it ? { range: [...it], autorange: false } : { autorange: true });
    const steps = { type: "linear", exponentformat: "SI", hoverformat: ",d", showgrid: false, showline: true, ticks: "outside", tickcolor: colour("line") };
    const spike = { spikecolor: colour("edge"), spikethickness: -1, spikedash: "solid", unifiedhovertitle: { text: `step %{x:,d}${smoothing ? ", smoothed (raw)" : ""}` } };
    const layout = {
      xaxis: axis({ ...steps, ...spike, ...range(this.zoom.x) }),
      yaxis: axis({ type: log ? "log" : "linear", ...range(this.zoom.y) }),
      yaxis2: { ...EDGE_AXIS },
      margin: { ...MARGIN, t: about.attempts.length ? 20 : MARGIN.t },
      shapes: attemptMarks(about.attempts),
      hovermode: this.curves.length > LINES_IN_ONE_TOOLTIP ? "closest" : "x unified",
    };
    return { traces, layout };
  }
}

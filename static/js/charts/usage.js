// What a run used on each node, beside its loss. All the charts share one axis of time.
import { partsOf, setChildren, setText } from "./dom.js";
import { Legend } from "./legend.js";
import { Plot, axis, colour, escapeLabel } from "./plot.js";
import { poll, read } from "./polling.js";

const INTERVAL_MS = 5000;
const NODES_AT_FIRST = 8;
const DASHES = ["solid", "dash", "dot", "dashdot"];
const [MB, GB] = [2 ** 20, 2 ** 30];

// A tag's group tells apart the lines of one node. `limit` gives what was asked for, or is there.
const CHARTS = [
  { title: "CPUs busy", tag: /^system\/cpu_cores$/, limit: ({ request }) => request?.cpus_per_node, label: "asked for" },
  { title: "Memory (GB)", tag: /^system\/memory_bytes$/, unit: GB, limit: ({ request }) => request?.memory_bytes, label: "asked for" },
  { title: "GPU utilisation (%)", tag: /^system\/(gpu\/.+)\/utilization_percent$/, limit: () => 100 },
  { title: "GPU memory (GB)", tag: /^system\/(gpu\/.+)\/memory_bytes$/, unit: GB, limit: ({ gpus }) => Math.max(...gpus.map((it) => it.total_memory_bytes)), label: "all" },
  { title: "GPU power (W)", tag: /^system\/(gpu\/.+)\/power_watts$/ },
  { title: "Disk (MB/s)", tag: /^system\/disk_(read|written)_/, unit: MB, note: "Solid is read, dashed is written." },
  { title: "Network of the node (MB/s)", tag: /^system\/network_(received|sent)_/, unit: MB, note: "Solid is received, dashed is sent." },
];

export class Usage {
  plots = new Map();

  constructor(root) {
    const parts = partsOf(root);
    Object.assign(this, { root, parts });
    this.legend = new Legend(parts, NODES_AT_FIRST, () => this.reload());
    this.show = poll(() => this.draw(), INTERVAL_MS, parts.error);
    this.reload = poll(() => this.load(), INTERVAL_MS, parts.error);
    document.addEventListener("qboard:theme", () => this.show());
  }

  async load() {
    const address = this.root.dataset.usage;
    const list = ({ nodes }) => this.legend.update([...new Set(nodes.map(({ node }) => node))].map((id) => ({ id, name: id })));
    if (!this.usage) list(await read(address, [["series", "false"]]));
    const nodes = this.legend.shown().map(({ id }) => ["node", id]);
    this.usage = await read(address, [["loss", "true"], ...(nodes.length ? nodes : [["series", "false"]])]);
    list(this.usage);
    this.show();
    return this.usage.finished;
  }

  async draw() {
    if (!this.usage) return true;
    const { series, started_at: start } = this.usage;
    const losses = series.filter(({ tag }) => !tag.startsWith("system/"));
    const charts = CHARTS.map((it) => ({ ...it, lines: series.filter(({ tag }) => it.tag.test(tag)) })).filter(({ lines }) => lines.length);
    if (charts.length && losses.length) charts.unshift({ title: losses[0].tag, lines: losses });
    const seconds = Math.max(1, ...series.map(({ times }) => times.at(-1) - start || 0));
    const [step, suffix] = seconds > 10800 ? [3600, " h"] : seconds > 300 ? [60, " min"] : [1, " s"];
    const clock = { at: (time) => (time - start) / step, suffix, range: this.zoom?.map((it) => it / step) ?? [0, seconds / step] };

    const plots = charts.map(({ title }) => this.plots.get(title) ?? this.plots.set(title, new Plot(title, () => this.show())).get(title));
    setChildren(this.parts.grid, plots.map(({ element }) => element));
    this.step = step;
    await Promise.all(plots.map((plot, at) => {
      setText(plot.note, charts[at].note ?? "");
      return plot.isVisible && !plot.canvas._dragging && plot.draw(() => this.figure(charts[at], clock), {
        plotly_relayout: (change) => "xaxis.range[0]" in change && this.zoomTo(plot.canvas.layout.xaxis.range),
        plotly_doubleclick: () => this.zoomTo(null),
      });
    }));
    return true;
  }

  // Kept in seconds, as the axis's unit changes while a run goes on.
  zoomTo(range) {
    this.zoom = range?.map((it) => it * this.step);
    this.show();
  }

  figure({ lines, tag, unit = 1, limit, label }, clock) {
    const tones = new Map(this.legend.shown().map(({ id, tone }) => [id, tone]));
    const traces = lines.map((line, at) => {
      const name = escapeLabel([line.node, tag?.exec(line.tag)[1]?.replace("gpu/", "GPU ")].filter(Boolean).join(" "));
      const host = (it) => it.node.split("/")[0];
      const before = lines.slice(0, at).filter((it) => host(it) === host(line)).length;
      return {
        type: "scatter",
        mode: line.times.length > 1 ? "lines" : "markers",
        name,
        x: line.times.map(clock.at),
        y: line.values.map((value) => (typeof value === "number" ? value / unit : null)),
        line: { color: colour(`tone-${tones.get(host(line)) ?? 0}`), width: 1.6, dash: DASHES[before % DASHES.length] },
        hovertemplate: `${name}: %{y:.3~g}<extra></extra>`,
      };
    });
    const top = limit?.(this.usage) / unit;
    const color = colour("muted");
    const mark = { type: "line", xref: "paper", x0: 0, x1: 1, y0: top, y1: top, line: { color, width: 1, dash: "dot" } };
    const layout = {
      xaxis: axis({ range: [...clock.range], ticksuffix: clock.suffix, hoverformat: ".4~g", showgrid: false, showline: true }),
      yaxis: axis({ fixedrange: true, ...(tag && { rangemode: "tozero" }), ...(top > 0 && { autorangeoptions: { include: top * 1.12 } }) }),
      shapes: top > 0 && label ? [{ ...mark, label: { text: label, textposition: "end", yanchor: "bottom", font: { color } } }] : [],
      hovermode: "closest",
    };
    return { traces, layout };
  }
}

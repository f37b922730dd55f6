// What a run used on each node, beside its loss. All the charts share one axis of time.
import { dash } from "./dashes.js";
import { partsOf, setChildren, timeUnit } from "./dom.js";
import { Legend } from "./legend.js";
import { Plot, axis, colour, escapeLabel } from "./plot.js";
import { poll, read } from "./polling.js";

const INTERVAL_MS = 5000;
const NODES_AT_FIRST = 8;
const [MB, GB] = [2 ** 20, 2 ** 30];

// A tag's group tells apart the lines of one node. `limit` gives what was asked for, or is there.
const CHARTS = [
  { name: "cpu", title: "CPUs busy", tag: /^system\/cpu_cores$/, limit: ({ request }) => request?.cpus_per_node, label: "asked for" },
  { name: "memory", title: "Memory (GB)", tag: /^system\/memory_bytes$/, unit: GB, limit: ({ request }) => request?.memory_bytes, label: "asked for" },
  { name: "gpu", title: "GPU utilisation (%)", tag: /^system\/(gpu\/.+)\/utilization_percent$/, limit: () => 100 },
  { name: "gpu-memory", title: "GPU memory (GB)", tag: /^system\/(gpu\/.+)\/memory_bytes$/, unit: GB, limit: ({ gpus }) => Math.max(...gpus.map((it) => it.total_memory_bytes)), label: "all" },
  { name: "gpu-power", title: "GPU power (W)", tag: /^system\/(gpu\/.+)\/power_watts$/ },
  { name: "disk", title: "Disk (MB/s)", tag: /^system\/disk_(read|written)_/, unit: MB },
  { name: "network", title: "Network of the node (MB/s)", tag: /^system\/network_(received|sent)_/, unit: MB },
];

export class Usage {
  plots = new Map();
  last = {};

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
    const list = ({ hosts }) => this.legend.update(hosts.map((id) => ({ id, name: id })));
    if (!this.usage) list(await read(address, [["brief", "true"], ["series", "false"]]));
    const nodes = this.legend.shown().map(({ id }) => ["node", id]);
    this.usage = await read(address, [["brief", "true"], ["loss", "true"], ...(nodes.length ? nodes : [["series", "false"]])], this.last);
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
    const [step, suffix] = timeUnit(seconds);
    const clock = { at: (time) => (time - start) / step, suffix, range: this.zoom?.map((it) => it / step) ?? [0, seconds / step] };

    const plots = charts.map(({ title }) => this.plots.get(title) ?? this.plots.set(title, new Plot(title, () => this.show())).get(title));
    setChildren(this.parts.grid, plots.map(({ element }) => element));
    this.step = step;
    await Promise.all(plots.map((plot, at) => {
      const { name, title } = charts[at];
      const subject = name ? [["chart", "usage"], ["name", name], ...this.legend.shown().map(({ id }) => ["node", id])] : [["name", title], ["x", "time"]];
      plot.files.set(this.root.dataset.figure, [...subject, ...(this.zoom ?? []).map((it, end) => [end ? "to" : "from", Math.round(it)])]);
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
    const host = (it) => it.node.split("/")[0];
    const variantOf = (it) => (tag ? tag.exec(it.tag)[1]?.replace("gpu/", "GPU ") : it.node);
    const variants = new Set(lines.map(host)).size < lines.length ? [...new Set(lines.map(variantOf))] : [];
    const traces = lines.map((line) => {
      const name = escapeLabel([line.node, tag && variantOf(line)].filter(Boolean).join(" "));
      return {
        type: "scatter",
        mode: line.times.length > 1 ? "lines" : "markers",
        name,
        x: line.times.map(clock.at),
        y: line.values.map((value) => (typeof value === "number" ? value / unit : null)),
        line: { color: colour(`tone-${tones.get(host(line)) ?? 0}`), width: 1.6, dash: dash(Math.max(variants.indexOf(variantOf(line)), 0)) },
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
    return { traces, layout, key: variants.map((name, place) => [name, place]) };
  }
}

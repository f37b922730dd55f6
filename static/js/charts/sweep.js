// The figures of an experiment's analysis. Each point's `customdata` is its run's id.
import { axis, colour, escapeLabel } from "./plot.js";

const UNITS = [["days", 86400], ["hours", 3600], ["minutes", 60], ["seconds", 1]];
const STRIP = 0.1; // of the height, for the runs that have no objective

const brief = (value) => (typeof value === "number" ? `${Number(value.toPrecision(6))}` : value.replace("nan", "NaN"));

export function describe(run, data) {
  const result = run.objective === null ? "no objective" : `${escapeLabel(data.metric ?? "objective")}: ${brief(run.objective)}`;
  return data.grouped ? `${escapeLabel(run.label)}<br>${escapeLabel(run.state)}` : `${escapeLabel(run.label)} (${run.state})<br>${result}`;
}

// `spots` are {run, x}, with optional tooltip text in `more`.
function dots(name, spots, data, marker) {
  return {
    name,
    type: "scatter",
    mode: "markers",
    x: spots.map(({ x }) => x),
    y: spots.map(({ run }) => run.objective),
    customdata: spots.map(({ run }) => run.id),
    text: spots.map(({ run, more }) => describe(run, data) + (more ? `<br>${more}` : "")),
    hoverinfo: "text",
    marker,
  };
}

function scatter(spots, data, log, xaxis) {
  const size = data.runs.length > 200 ? 5 : 8;
  const bestId = data.best;
  const failed = spots.filter(({ run }) => run.failed);
  const traces = [
    dots("runs", spots.filter(({ run }) => !run.failed && run.id !== bestId), data, { size, color: colour("tone-0"), opacity: 0.6 }),
    dots("best", spots.filter(({ run }) => run.id === bestId), data, { size: 13, symbol: "star", color: colour("good") }),
  ];
  const title = { text: `${escapeLabel(data.metric ?? "objective", 30)}, ${data.goal}imised`, standoff: 6, font: { size: 11 } };
  const layout = {
    xaxis: axis({ showline: true, ...xaxis }),
    yaxis: axis({ type: log ? "log" : "linear", title, uirevision: `log ${log}` }),
    hovermode: "closest",
    uirevision: "kept",
  };
  if (failed.length) {
    // On the worse side of the chart.
    const [values, strip] = data.goal === "min" ? [[0, 1 - STRIP], [1 - STRIP, 1]] : [[STRIP, 1], [0, STRIP]];
    const marks = dots("failed", failed, data, { size, symbol: "x", color: colour("bad") });
    traces.push({ ...marks, y: failed.map(() => 0.5), yaxis: "y2" });
    layout.yaxis.domain = values;
    const word = failed.some(({ run }) => run.state === "succeeded") ? "none" : "failed";
    layout.yaxis2 = { domain: strip, range: [0, 1], fixedrange: true, showgrid: false, zeroline: false, tickvals: [0.5], ticktext: [word] };
    if (data.goal === "max") layout.xaxis.anchor = "y2";
  }
  return { traces, layout };
}

export function progressFigure(data, log) {
  const runs = [...new Map([...data.runs, ...data.best_so_far].map((run) => [run.id, run])).values()];
  const end = Math.max(...runs.map((run) => run.seconds));
  const [unit, size] = UNITS.find(([, seconds]) => end >= 3 * seconds) ?? UNITS.at(-1);
  const title = { text: `${unit} since submission`, standoff: 6, font: { size: 11 } };
  const figure = scatter(runs.map((run) => ({ run, x: run.seconds / size })), data, log, { type: "linear", title, uirevision: unit });
  const records = data.best_so_far;
  figure.traces.unshift({
    name: "best so far",
    type: "scatter",
    mode: "lines",
    x: [...records.map((run) => run.seconds / size), end / size],
    y: [...records, records.at(-1)].map((run) => run?.objective),
    line: { shape: "hv", width: 2, color: colour("good") },
    hoverinfo: "skip",
  });
  return figure;
}

export function parameterFigure(data, log, { name, scale, categories, values }) {
  const isCategory = scale === "category";
  const spots = data.runs.flatMap((run, at) => {
    const value = values[at];
    if (value === null) return [];
    const jitter = isCategory ? (((run.id * 0.618034) % 1) - 0.5) * 0.4 : 0; // so that dots do not hide each other
    return { run, x: value + jitter, more: `${escapeLabel(name)}: ${isCategory ? escapeLabel(categories[value]) : brief(value)}` };
  });
  const levels = [...new Set(values)].filter((it) => it !== null).sort((a, b) => a - b);
  const ticks = { tickvals: levels, ticktext: levels.map((it) => (isCategory ? escapeLabel(categories[it], 16) : brief(it))) };
  if (isCategory) return scatter(spots, data, log, { ...ticks, type: "linear", showgrid: false, range: [-0.5, categories.length - 0.5] });
  const isFew = levels.length <= 6 && ticks.ticktext.every((it) => it.length <= 6);
  return scatter(spots, data, log, { type: scale, uirevision: scale, ...(isFew && ticks) });
}

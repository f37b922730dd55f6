// Parallel coordinates, from plain lines: Plotly's own need WebGL and `eval`, which the CSP forbids.
import { colour, escapeLabel } from "./plot.js";
import { describe } from "./sweep.js";

const SHADES = 5;

// `kept` has the ids of the runs that the user's selections leave, or is null for all.
export function parallelFigure(data, kept) {
  const { parallel: axes, runs } = data;
  const sign = data.goal === "max" ? 1 : -1;
  const places = runs.map((_, at) => at);
  const chosen = places.filter((at) => !kept || kept.has(runs[at].id));
  const scored = chosen.filter((at) => !runs[at].failed).sort((a, b) => sign * (runs[a].objective - runs[b].objective));
  const lines = (name, own, line, opacity) => ({
    name,
    type: "scatter",
    mode: "lines",
    x: own.flatMap(() => [...axes.keys(), null]),
    y: own.flatMap((at) => [...axes.map(({ heights }) => heights[at]), null]),
    line,
    opacity,
    hoverinfo: "skip",
  });
  const shades = Array.from({ length: SHADES }, (_, shade) => {
    const own = scored.filter((_, rank) => Math.ceil(((rank + 1) * SHADES) / scored.length) === shade + 1);
    return lines("runs", own, { color: colour("tone-0"), width: 1.2 }, 0.2 + 0.75 * (shade / (SHADES - 1)) ** 2);
  });
  const spots = chosen.flatMap((at) => axes.map(({ heights }, x) => ({ x, y: heights[at], run: runs[at] })));
  const traces = [
    lines("others", places.filter((at) => kept && !kept.has(runs[at].id)), { color: colour("line"), width: 1 }, 0.6),
    lines("failed", chosen.filter((at) => runs[at].failed), { color: colour("bad"), width: 1, dash: "dash" }, 0.5),
    ...shades,
    lines("best", chosen.filter((at) => runs[at].id === data.best), { color: colour("tone-1"), width: 2.5 }, 1),
    {
      type: "scatter",
      mode: "markers",
      x: spots.map(({ x }) => x),
      y: spots.map(({ y }) => y),
      customdata: spots.map(({ run }) => run.id),
      text: spots.map(({ run }) => describe(run, data)),
      hoverinfo: "text",
      marker: { size: 3, color: colour("muted") },
    },
  ];
  const layout = {
    xaxis: { tickvals: [...axes.keys()], ticktext: axes.map(({ name }) => escapeLabel(name, 20)), range: [-0.15, axes.length - 0.6], showgrid: false, zeroline: false, automargin: true, fixedrange: true },
    yaxis: { visible: false, range: [axes.some(({ heights }) => heights.some((it) => it < 0)) ? -0.18 : -0.06, 1.06] },
    margin: { l: 8, r: 8, t: 4, b: 26 },
    shapes: axes.map((_, x) => ({ type: "line", x0: x, x1: x, y0: 0, y1: 1, line: { color: colour("muted"), width: 1 } })),
    annotations: axes.flatMap(({ ticks }, x) => ticks.map(({ height, text }) =>
      ({ x, y: height, text: escapeLabel(text, 16), showarrow: false, xanchor: "left", xshift: 3, bgcolor: colour("card"), opacity: 0.9, font: { size: 10 } }))),
    hovermode: "closest",
    selections: [],
    selectdirection: "d",
  };
  return { traces, layout, drag: "select" };
}

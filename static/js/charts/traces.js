// From a curve's points to what Plotly draws.
import { colour, escapeLabel } from "./plot.js";

const DASHES = ["solid", "dash", "dot", "dashdot"];
const FEW_POINTS = 12;
const MARKS_ACROSS = 30;
const NON_FINITE = {
  nan: { name: "NaN", sign: "×", symbol: "x", height: 0.97 },
  inf: { name: "+∞", sign: "▲", symbol: "triangle-up", height: 0.97 },
  "-inf": { name: "−∞", sign: "▼", symbol: "triangle-down", height: 0.03 },
};

// TensorBoard's moving average, which is corrected for starting at zero. Gaps stay gaps.
export function smoothed(values, weight) {
  let [sum, mass] = [0, 0];
  return values.map((value) => {
    if (value === null) return null;
    sum = sum * weight + (1 - weight) * value;
    mass = mass * weight + (1 - weight);
    return sum / mass;
  });
}

// Drops steps closer together than `gap`, so that their marks do not overlap.
function spaced(steps, gap) {
  let last = -Infinity;
  return steps.filter((step) => {
    if (step - last < gap) return false;
    last = step;
    return true;
  });
}

// `dashIndex` counts the curves that the same line already has in this chart.
export function tracesOf({ steps, values }, { name, tone, dashIndex, smoothing }) {
  const color = colour(`tone-${tone}`);
  const finite = values.map((value) => (typeof value === "number" ? value : null));
  // A point with no neighbour makes no line.
  const sizes = finite.map((_, at) =>
    steps.length <= FEW_POINTS || (finite[at - 1] ?? finite[at + 1] ?? null) === null ? 5 : 0);
  const hasDots = sizes.some((size, at) => size && finite[at] !== null);
  const common = { type: "scatter", name: escapeLabel(name), x: steps, mode: "lines" };
  const traces = [{
    ...common,
    ...(hasDots && { mode: "lines+markers", marker: { color, size: sizes, opacity: 1, line: { width: 0 } } }),
    y: smoothing ? smoothed(finite, smoothing) : finite,
    customdata: finite,
    line: { color, width: 1.6, dash: DASHES[dashIndex % DASHES.length] },
    hovertemplate: `${escapeLabel(name)}: %{y:.5~g}${smoothing ? " (%{customdata:.5~g})" : ""}<extra></extra>`,
  }];
  if (smoothing) traces.unshift({ ...common, y: finite, opacity: 0.18, line: { color, width: 1 }, hoverinfo: "skip" });
  for (const [spelling, mark] of Object.entries(NON_FINITE)) {
    const x = spaced(steps.filter((_, at) => values[at] === spelling), (steps.at(-1) - steps[0]) / MARKS_ACROSS);
    if (!x.length) continue;
    traces.push({
      ...common,
      x,
      y: x.map(() => mark.height),
      yaxis: "y2",
      mode: "markers",
      cliponaxis: false,
      marker: { color, symbol: mark.symbol, size: 8 },
      hovertemplate: `${escapeLabel(name)}: ${mark.name}<extra></extra>`,
    });
  }
  return traces;
}

// In words, what the marks stand for and what the scale leaves out.
export function chartNotes(curves, log) {
  const message = [];
  for (const [spelling, mark] of Object.entries(NON_FINITE)) {
    const firsts = curves.flatMap(({ steps, values }) => steps[values.indexOf(spelling)] ?? []);
    if (firsts.length) message.push(`${mark.sign} ${mark.name}, first at step ${Math.min(...firsts).toLocaleString("en")}.`);
  }
  if (log && curves.some(({ values }) => values.some((value) => value <= 0))) {
    message.push("The log scale leaves out values of zero or less.");
  }
  return message.join("\n");
}

export function attemptMarks(attempts) {
  const color = colour("muted");
  return attempts.map(({ attempt, step }) => ({
    type: "line", yref: "paper", x0: step, x1: step, y0: 0, y1: 1,
    line: { color, width: 1, dash: "dot" },
    label: { text: attempts.length > 3 ? `${attempt}` : `attempt ${attempt}`, textposition: "end", textangle: 0, xanchor: "center", yanchor: "bottom", font: { color } },
  }));
}

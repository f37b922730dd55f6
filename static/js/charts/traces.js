// From a curve's points to what Plotly draws.
import { dash } from "./dashes.js";
import { colour, escapeLabel } from "./plot.js";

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

const numbers = (values) => values.map((value) => (typeof value === "number" ? value : null));

// One standard deviation on each side of the mean: an outline for each stretch without a gap.
function bandOf(x, mean, std, color) {
  const stretches = [[]];
  x.forEach((_, at) => (mean[at] === null || std[at] === null ? stretches.push([]) : stretches.at(-1).push(at)));
  const outline = (upper, lower) => stretches.filter((it) => it.length).flatMap((it) => [...it.map(upper), ...it.toReversed().map(lower), null]);
  return {
    type: "scatter", name: "band", mode: "lines", fill: "toself", fillcolor: color, opacity: 0.18, line: { color, width: 1 }, hoverinfo: "skip",
    x: outline((at) => x[at], (at) => x[at]),
    y: outline((at) => mean[at] + std[at], (at) => mean[at] - std[at]),
  };
}

export function tracesOf({ x: steps, values, std, runs, member }, { name, tone, dashIndex, smoothing }) {
  const color = colour(`tone-${tone}`);
  const finite = numbers(values);
  const spread = std && (smoothing ? smoothed(numbers(std), smoothing) : numbers(std));
  const detail = std ? ` ± %{customdata:.3~g} (${runs} runs)` : smoothing ? " (%{customdata:.5~g})" : "";
  // A point with no neighbour makes no line.
  const sizes = finite.map((_, at) =>
    (steps.length <= FEW_POINTS && !member) || (finite[at - 1] ?? finite[at + 1] ?? null) === null ? 5 : 0);
  const hasDots = sizes.some((size, at) => size && finite[at] !== null);
  const common = { type: "scatter", name: escapeLabel(name), x: steps, mode: "lines" };
  const traces = [{
    ...common,
    ...(hasDots && { mode: "lines+markers", marker: { color, size: sizes, opacity: 1, line: { width: 0 } } }),
    y: smoothing ? smoothed(finite, smoothing) : finite,
    customdata: spread ?? finite,
    line: { color, width: member ? 0.8 : 1.6, dash: dash(dashIndex) },
    opacity: member ? 0.7 : 1,
    hovertemplate: `${escapeLabel(name)}: %{y:.5~g}${detail}<extra></extra>`,
  }];
  if (std) traces.unshift(bandOf(steps, traces[0].y, spread, color));
  else if (smoothing && !member) traces.unshift({ ...common, y: finite, opacity: 0.18, line: { color, width: 1 }, hoverinfo: "skip" });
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

// In words, what the marks stand for and what the scale leaves out. Steps have no `unit`.
export function chartNotes(curves, log, unit) {
  const message = [];
  for (const [spelling, mark] of Object.entries(NON_FINITE)) {
    const firsts = curves.flatMap(({ x, values }) => x[values.indexOf(spelling)] ?? []);
    if (firsts.length) message.push(`${mark.sign} ${mark.name}, first ${unit ? "after" : "at step"} ${Math.min(...firsts).toLocaleString("en")}${unit}.`);
  }
  if (log && curves.some(({ values }) => values.some((value) => value <= 0))) {
    message.push("The log scale leaves out values of zero or less.");
  }
  if (unit && curves.some(({ x }) => !x.length)) message.push("Curves that were read all at once have no times, and are left out.");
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

"""The charts of an experiment's analysis."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from experiments.queries.parallel_coordinates import MISSING
from experiments.queries.parameter_columns import ParameterColumn
from experiments.queries.sweep import Analysis, Point
from portal.figures import paper

MAX_BARS = 10
_TURNED: dict[str, Any] = {"rotation": 30, "ha": "right"}


def progress(axes: Axes, found: Analysis, log: bool) -> None:
    runs = list({run.id: run for run in (*found.runs, *found.best_so_far)}.values())
    end, records = max(run.seconds for run in runs), found.best_so_far
    unit, size = paper.time_unit(end)
    x, y = [*(it.seconds for it in records), end], [it.objective for it in (*records, records[-1])]
    (line,) = axes.step(np.array(x) / size, np.array(y), where="post", color=paper.GOOD)
    axes.set_xlabel(f"time since submission ({unit})")
    spots = [(run, run.seconds / size) for run in runs]
    paper.legend(axes, [*_scatter(axes, found, spots, log), (line, "best so far")])


def parameter(axes: Axes, found: Analysis, column: ParameterColumn, log: bool) -> None:
    spread = 0.4 * bool(column.categories)  # so that dots do not hide each other
    spots = [
        (run, value + (run.id * 0.618034 % 1 - 0.5) * spread)
        for run, value in zip(found.runs, column.values, strict=True)
        if value is not None
    ]
    if column.scale == "log":
        paper.log_scale(axes, "x")
    if names := [paper.text(it, 24) for it in column.categories]:
        turned = _TURNED if sum(map(len, names)) > 50 else {}
        axes.set_xticks(range(len(names)), names, **turned)
        axes.set_xlim(-0.5, len(names) - 0.5)
    axes.set_xlabel(paper.text(column.name))
    paper.legend(axes, _scatter(axes, found, spots, log))


def importance(axes: Axes, found: Analysis) -> None:
    effects = found.importance[:MAX_BARS]
    colors = [paper.TONES[0] if it.significant else "#c0c5cf" for it in effects]
    shares = [100 * it.share for it in effects]
    bars(axes, [it.name for it in effects], shares, [f"{it:.0f}%" for it in shares], colors)
    axes.set_xlabel("share of the ranking's variance explained (%)")
    axes.set_ylabel("parameter")
    clear = Patch(color=paper.TONES[0]), "p < 0.05 (Kruskal\N{EN DASH}Wallis, Bonferroni)"
    paper.legend(axes, [clear, (Patch(color="#c0c5cf"), "may be chance")])


def bars(
    axes: Axes, names: list[str], lengths: list[float], labels: list[str], colors: list[str]
) -> None:
    drawn = axes.barh(range(len(names)), lengths, color=colors)
    axes.set_yticks(range(len(names)), [paper.text(it, 36) for it in names])
    axes.bar_label(drawn, labels, padding=3)
    axes.invert_yaxis()
    axes.margins(x=0.12)
    axes.grid(False, axis="y")


def parallel(axes: Axes, found: Analysis) -> None:
    """The worst runs are drawn first and palest."""
    heights = np.array([it.heights for it in found.parallel]).T
    sign = 1 if found.goal == "max" else -1
    scored = sorted((it for it in heights if it[-1] != MISSING), key=lambda it: sign * it[-1])
    for row in (failed := [it for it in heights if it[-1] == MISSING]):
        axes.plot(row, color=paper.BAD, linewidth=0.5, alpha=0.5, dashes=paper.DASHES[1])
    shade = colormaps["Blues"]
    best = next(place for place, run in enumerate(found.runs) if run.id == found.best)
    for place, row in enumerate(scored, 1):
        axes.plot(row, color=shade(0.2 + 0.75 * (place / len(scored)) ** 2), linewidth=0.7)
    (line,) = axes.plot(heights[best], color=paper.TONES[1], linewidth=2)
    for place, axis in enumerate(found.parallel):
        axes.plot([place, place], [0, 1], color="black", linewidth=0.8)
        for tick in axis.ticks:
            axes.plot(place, tick.height, "_", color="black", markersize=4)
            label = paper.text(tick.text, 16)
            box = {"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 0.6}
            axes.text(place + 0.03, tick.height, label, size=7, va="center", bbox=box)
    names = [paper.text(it.name, 24) for it in found.parallel]
    turned = _TURNED if len(names) * max(map(len, names)) > 70 else {}
    axes.set_xticks(range(len(names)), names, **turned)
    axes.tick_params(length=0, labelleft=False)
    axes.spines[:].set_visible(False)
    axes.grid(False)
    entries = [(line, "best"), (Line2D([], [], color=shade(0.9)), "better")]
    entries.append((Line2D([], [], color=shade(0.25)), "worse"))
    if failed:
        entries.append((Line2D([], [], color=paper.BAD, dashes=paper.DASHES[1]), "no result"))
    paper.legend(axes, entries)


def _scatter(
    axes: Axes, found: Analysis, spots: Sequence[tuple[Point, float]], log: bool
) -> list[tuple[Any, str]]:
    """Gives the legend's entries."""
    best, entries = found.best, []
    kinds: list[tuple[str, list[tuple[Point, float]], dict[str, Any]]] = [
        (
            "mean of a group" if found.grouped else "run",
            [it for it in spots if not it[0].failed and it[0].id != best],
            {"color": paper.TONES[0], "s": 14, "alpha": 0.6, "linewidths": 0},
        ),
        (
            "best",
            [it for it in spots if it[0].id == best],
            {"color": paper.GOOD, "marker": "*", "s": 90},
        ),
    ]
    for name, own, style in kinds:
        if own:
            values = np.array([run.objective for run, _ in own])
            entries.append((axes.scatter([x for _, x in own], values, **style), name))
    if failed := [x for run, x in spots if run.failed]:
        edge = [1.02 if found.goal == "min" else 0.02] * len(failed)
        place = axes.get_xaxis_transform()
        marks = axes.plot(failed, edge, "x", color=paper.BAD, transform=place, clip_on=False)
        entries.append((marks[0], "no result"))  # type: ignore[arg-type]
    if log:
        paper.log_scale(axes, "y")
    axes.set_ylabel(paper.text(found.metric or "objective", 50))
    return entries

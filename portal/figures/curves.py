"""Curves, with a band around each group's mean."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from experiments.metrics.bands import Numbers
from experiments.queries.overlay import Curve, View
from portal.figures import paper

FEW_POINTS = 12  # each gets a dot


def draw(
    axes: Axes,
    curves: Sequence[Curve],
    names: Mapping[int, tuple[str, int]],
    view: View,
    *,
    smoothing: float = 0,
    log: bool = False,
) -> None:
    """`names` has each line's name and number of runs, in the legend's order."""
    unit, size = paper.time_unit(max(it.x[-1] for it in curves)) if view.by_time else ("", 1)
    variants = list(dict.fromkeys(it.variant for it in curves))
    has_variants = len({(it.line, it.variant) for it in curves}) > len({it.line for it in curves})
    dashes = {
        it: paper.DASHES[n % len(paper.DASHES) * has_variants] for n, it in enumerate(variants)
    }
    entries: list[tuple[Any, str]] = []
    for place, (line, (name, runs)) in enumerate(names.items()):
        own, color = [it for it in curves if it.line == line], paper.TONES[place % len(paper.TONES)]
        for curve in own:
            _plot(
                axes,
                curve,
                curve.x / size,
                smoothing,
                log,
                color=color,
                dashes=dashes[curve.variant],
            )
        handle = Line2D([], [], color=color)
        if counts := sorted({it.runs for it in own if it.std is not None}):
            averaged = " or ".join(map(str, counts)) + f" of {runs}" * (counts != [runs])
            band = Patch(color=color, alpha=0.2, linewidth=0)
            entries.append(((band, handle), f"{paper.text(name, 50)} (n = {averaged})"))
        elif own:
            entries.append((handle, name))
    if has_variants:
        entries += [(Line2D([], [], color="black", dashes=dashes[it]), it) for it in variants]
    if any(it.std is not None for it in curves):
        entries.append((Patch(color="black", alpha=0.15, linewidth=0), "mean ± 1 SD of n runs"))
    if any(it.is_member for it in curves):
        entries.append((Line2D([], [], color="black", linewidth=0.6, alpha=0.6), "single run"))
    if not all(np.isfinite(it.y).all() for it in curves):
        entries.append((Line2D([], [], color="black", marker="x", linestyle=""), "NaN or infinite"))
    if log:
        paper.log_scale(axes, "y")
    if not view.by_time:
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.margins(x=0.01)
    axes.set_xlim(*(None if it is None else it / size for it in (view.low, view.high)))
    axes.set_xlabel(f"running time ({unit})" if view.by_time else "step")
    axes.set_ylabel(paper.text(view.tag, 50) + f" (smoothing {smoothing:g})" * bool(smoothing))
    paper.legend(axes, entries)


def _plot(axes: Axes, curve: Curve, x: Numbers, smoothing: float, log: bool, **style: Any) -> None:
    color, is_finite = style["color"], np.isfinite(curve.y)
    raw = np.where(is_finite, curve.y, np.nan)
    y = _smoothed(raw, smoothing)
    if curve.std is not None:
        std = _smoothed(np.where(is_finite, curve.std, np.nan), smoothing)
        floor = np.nanmin(y, initial=np.inf, where=y > 0) / 10 if log else -np.inf
        axes.fill_between(x, np.maximum(y - std, floor), y + std, color=color, alpha=0.2, lw=0)
    elif smoothing and not curve.is_member:
        axes.plot(x, raw, color=color, alpha=0.18, linewidth=0.6)
    if curve.is_member:
        style |= {"linewidth": 0.6, "alpha": 0.6}
    axes.plot(
        x,
        y,
        marker="o" * (len(x) <= (1 if curve.is_member else FEW_POINTS)),
        markersize=2.5,
        **style,
    )
    first = x[~is_finite & np.append(True, is_finite[:-1])]
    axes.plot(first, [0.98] * len(first), "x", color=color, transform=axes.get_xaxis_transform())


def _smoothed(values: Numbers, weight: float) -> Numbers:
    """TensorBoard's moving average, as on the page."""
    found, total, mass = values.copy(), 0.0, 0.0
    for place in np.flatnonzero(~np.isnan(values)) if weight else ():
        total = total * weight + (1 - weight) * values[place]
        mass = mass * weight + (1 - weight)
        found[place] = total / mass
    return found

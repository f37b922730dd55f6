"""Parallel coordinates: an axis for each parameter and one for the objective, each from 0 to 1."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from experiments.queries.parameter_columns import LOG_SPAN, ParameterColumn

MAX_PARAMETERS = 10
FEW_LEVELS = 6  # each gets a tick
MISSING = -0.12  # where a run without the value passes


@dataclass(frozen=True)
class Tick:
    height: float
    text: str


@dataclass(frozen=True)
class Axis:
    name: str
    ticks: list[Tick]
    heights: list[float]  # for each run


def axes(
    columns: Sequence[ParameterColumn],
    strongest: Sequence[str],
    metric: str,
    objectives: list[float | None],
) -> list[Axis]:
    """The parameter that mattered most stands next to the objective."""
    known = [it for it in objectives if it is not None]
    if not (columns and known):
        return []
    places = {name: place for place, name in enumerate(strongest)}
    chosen = sorted(columns, key=lambda it: places.get(it.name, len(places)))[:MAX_PARAMETERS]
    scale = "log" if min(known) > 0 and max(known) >= LOG_SPAN * min(known) else "linear"
    objective = _axis(ParameterColumn(metric, scale, [], objectives), "no result")
    return [*(_axis(it, "not set") for it in reversed(chosen)), objective]


def _axis(column: ParameterColumn, absent: str) -> Axis:
    levels = sorted({it for it in column.values if it is not None})
    scaled = math.log10 if column.scale == "log" else lambda it: it / 2  # so a span cannot overflow
    low, high = scaled(levels[0]), scaled(levels[-1])

    def height(value: float | None) -> float:
        if value is None:
            return MISSING
        return round((scaled(value) - low) / (high - low), 4) if high > low else 0.5

    if column.categories:
        ticks = [Tick(height(it), column.categories[int(it)]) for it in levels]
    else:
        marks = levels if len(levels) <= FEW_LEVELS else _spread(levels, column.scale)
        digits = next(
            (n for n in range(3, 17) if len({f"{it:.{n}g}" for it in marks}) == len(marks)), 17
        )
        ticks = []
        for mark in marks:
            if not ticks or height(mark) - ticks[-1].height >= 0.06:  # else their texts overlap
                text = f"{mark:.0f}" if mark % 1 == 0 and abs(mark) < 1e7 else f"{mark:.{digits}g}"
                ticks.append(Tick(height(mark), text))
    ticks += [Tick(MISSING, absent)] * (None in column.values)
    return Axis(column.name, ticks, [height(it) for it in column.values])


def _spread(levels: list[float], scale: str) -> list[float]:
    marks = (np.geomspace if scale == "log" else np.linspace)(levels[0], levels[-1], 5)
    are_whole = all(it % 1 == 0 for it in levels)
    return sorted(set((marks.round() if are_whole else marks).tolist()))

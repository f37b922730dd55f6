"""One coordinate of a space: the values along it, and their positions between 0 and 1."""

import math
from bisect import bisect_left
from collections.abc import Hashable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any

from experiments.spec.spaces.definitions import identity, is_number
from experiments.spec.spaces.formulas import Trafo
from experiments.spec.spaces.r_tokens import RError
from experiments.spec.spaces.r_values import Budget, whole_as_int

# A range with a trafo is tabulated up to this size, to find the values that coincide.
MAX_TABLE = 2000
_PROBES = 64

# What is searched, and what the model gets for it. They differ only under a trafo.
Level = tuple[Any, Any]


@dataclass(frozen=True)
class Choices:
    """Listed values, each with an equal share of the positions."""

    listed: tuple[Level, ...]
    ordered: bool

    @property
    def size(self) -> int:
        return len(self.listed)

    def levels(self) -> Iterator[Level]:
        return iter(self.listed)

    def at(self, position: float) -> Level:
        return self._ranked[min(max(int(position * self.size), 0), self.size - 1)]

    def searched_at(self, position: float) -> Any:
        return self.at(position)[0]

    def searched_for(self, value: object) -> Any:
        position = self.locate(value)
        return value if position is None else self.searched_at(position)

    def locate(self, value: object) -> float | None:
        return self._positions.get(identity(value))

    @cached_property
    def _ranked(self) -> tuple[Level, ...]:
        if all(is_number(searched) for searched, _ in self.listed):
            return tuple(sorted(self.listed, key=lambda level: level[0]))
        return self.listed

    @cached_property
    def _positions(self) -> dict[Hashable, float]:
        return {identity(v): (rank + 0.5) / self.size for rank, (_, v) in enumerate(self._ranked)}


@dataclass(frozen=True)
class Interval:
    """Numbers from `low` to `high`: all of them, or those a whole number of steps above `low`."""

    low: float
    high: float
    step: float | None
    log: bool
    trafo: Trafo | None
    probes: tuple[Any, ...] = ()  # what the trafo gives at evenly spaced positions
    ordered = True

    @cached_property
    def size(self) -> int | None:
        if self.low == self.high:
            return 1
        if self.step is None:
            return None
        return int((_exact(self.high) - _exact(self.low)) / _exact(self.step)) + 1

    def levels(self) -> Iterator[Level]:
        for index in range(self.size or 0):
            with suppress(RError):  # the trafo has no value here
                yield self._level(self.nth(index))

    def nth(self, index: int) -> float:
        if isinstance(self.step, float):  # in decimal, so that three steps of 0.1 are 0.3
            return float(_exact(self.low) + index * _exact(self.step))
        return self.low + index * (self.step or 0)

    def at(self, position: float) -> Level:
        return self._level(self.searched_at(position))

    def searched_at(self, position: float) -> float:
        if self.size is None and not 0 < position < 1:
            return self.low if position <= 0 else self.high
        start, end = self._ends
        number = start + position * (end - start)
        number = math.exp(number) if self.log else number
        if self.size is None:
            return min(max(number, self.low), self.high)
        return self.nth(min(max(round((number - self.low) / (self.step or 1)), 0), self.size - 1))

    def searched_for(self, value: object) -> Any:
        if self.trafo is None:
            return value
        position = self._invert(value)
        return None if position is None else self.searched_at(position)

    def locate(self, value: Any) -> float | None:
        """Below 0 or above 1 for a number outside the bounds."""
        if self.trafo:
            return self._invert(value)
        if not is_number(value) or not abs(value) <= 1e300 or (self.log and value <= 0):
            return None
        return self.position(float(value))

    def position(self, searched: float) -> float:
        start, end = self._ends
        number = math.log(searched) if self.log else searched
        return (number - start) / (end - start) if end > start else 0.5

    @cached_property
    def _ends(self) -> tuple[float, float]:
        """Half a step wider than the bounds, so that the outer values get a full share."""
        margin = (self.step or 0) / 2
        start, end = (
            self.low - margin,
            (self.nth(self.size - 1) if self.size else self.high) + margin,
        )
        return (math.log(start), math.log(end)) if self.log else (start, end)

    @cached_property
    def _whole(self) -> bool:
        return all(isinstance(whole_as_int(probe), int) for probe in self.probes)

    def _level(self, searched: float) -> Level:
        if self.trafo is None:
            return searched, searched
        value = self.trafo(searched)
        return searched, whole_as_int(value) if self._whole else value

    def _invert(self, value: Any) -> float | None:
        """A position at which the trafo gives this value, by bisection between two probes."""
        if matches := [index for index, probe in enumerate(self.probes) if probe == value]:
            return matches[len(matches) // 2] / _PROBES
        if not is_number(value) or not all(isinstance(probe, float) for probe in self.probes):
            return None
        for index in range(_PROBES):
            rising = self.probes[index] < value
            if rising != (self.probes[index + 1] < value):
                return self._bisect(value, index, rising)
        return None

    def _bisect(self, value: float, index: int, rising: bool) -> float | None:
        parts = 2**16

        def is_past(part: int) -> bool:
            return bool(self.at((index + part / parts) / _PROBES)[1] < value) != rising

        try:
            return (index + bisect_left(range(parts), True, key=is_past) / parts) / _PROBES
        except (ValueError, TypeError):  # the trafo has a gap between the probes
            return None


Axis = Choices | Interval


def build_axes(definition: Mapping[str, Any], trafo: Trafo | None, budget: Budget) -> list[Axis]:
    length = definition.get("len")
    if definition["type"] == "categorical":
        values = definition["values"]
        ordered = definition.get("ordered") or all(map(is_number, values))
        return [_table(values, ordered, trafo, budget)] * (length or 1)
    low, high = definition["low"], definition["high"]
    step = definition.get("step", 1 if definition["type"] == "int" else None)
    return [
        _interval(Interval(*bounds, step, "log" in definition, trafo), budget)
        for bounds in (zip(low, high, strict=True) if length else [(low, high)])
    ]


def _interval(axis: Interval, budget: Budget) -> Axis:
    if axis.trafo is None:
        return axis
    if axis.size is not None and axis.size <= MAX_TABLE and not axis.log:
        return _table([axis.nth(index) for index in range(axis.size)], True, axis.trafo, budget)
    probes = [axis.trafo(axis.searched_at(i / _PROBES), budget) for i in range(_PROBES + 1)]
    return Interval(axis.low, axis.high, axis.step, axis.log, axis.trafo, tuple(probes))


def _table(searched: list[Any], ordered: bool, trafo: Trafo | None, budget: Budget) -> Choices:
    distinct: dict[Hashable, Level] = {}
    for item in searched:
        value = whole_as_int(trafo(item, budget)) if trafo else item
        distinct.setdefault(identity(value), (item, value))
    return Choices(tuple(distinct.values()), ordered)


def _exact(number: float) -> Decimal:
    return Decimal(repr(number))

"""The points of a log. They are kept as text while lines are read, and then converted in bulk."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum, StrEnum, auto
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from experiments.readers.collector import Collector, clean_name
from experiments.readers.points import POINT, Key, Points
from experiments.readers.restarts import NO_EPOCH, StepOffsets
from experiments.readers.steps import RunningStep

MAX_COUNTER = 10**15


class StepRule(IntEnum):
    """How a line's counter becomes its points' step."""

    AS_GIVEN = auto()
    RUN_ON = auto()  # a step, which may start again with each epoch
    NEXT = auto()  # an epoch, which may be repeated or missing: each point has a later step
    SUMMARY = auto()  # the same, but on a curve of its own if the tag is also printed by step
    KERAS = auto()  # the same, and the curve takes nothing from the script's own lines


class Numbering(StrEnum):
    """What a curve's steps count, so that lines of another kind can be kept off it."""

    STEPS = auto()
    KERAS = auto()
    LINES = auto()


_NUMBERINGS = {
    StepRule.AS_GIVEN: Numbering.STEPS,
    StepRule.RUN_ON: Numbering.STEPS,
    StepRule.KERAS: Numbering.KERAS,
}


@dataclass(frozen=True, eq=False)
class TagRow:
    """The tags of a line's values. `tag_row` reuses them, so that they are quick to look up."""

    tags: tuple[str, ...]
    percents: frozenset[str]
    may_echo_keras: bool
    node: str | None
    is_from_pattern: bool

    def stored(self, numbers: Sequence[str]) -> list[list[str]]:
        """As JSON, for values that wait in the reader's state."""
        return [
            [tag, repr(from_percent(number)) if tag in self.percents else number]
            for tag, number in zip(self.tags, numbers, strict=True)
        ]


@lru_cache(maxsize=1024)
def tag_row(
    tags: tuple[str, ...],
    percents: frozenset[str] = frozenset(),
    *,
    may_echo_keras: bool = False,
    node: str | None = None,
    is_from_pattern: bool = False,
) -> TagRow:
    return TagRow(tags, percents, may_echo_keras, node, is_from_pattern)


def restored(values: Iterable[Sequence[str]], node: str | None = None) -> tuple[TagRow, list[str]]:
    """The opposite of `TagRow.stored`."""
    by_tag = {pair[0]: pair[1] for pair in values}
    return tag_row(tuple(by_tag), node=node), list(by_tag.values())


@dataclass(slots=True)
class LineBatch:
    """Lines with the same tags and rule."""

    row: TagRow
    rule: StepRule
    keys: list[Key | None]  # the curve of each tag, if it has one
    counters: list[str | int] = field(default_factory=list)  # order, step, epoch, total, ...
    numbers: list[str] = field(default_factory=list)


@dataclass(slots=True)
class _PrintedCurve:
    running: RunningStep = field(default_factory=RunningStep)
    numbering: Numbering = Numbering.LINES


class PrintedCurves:
    def __init__(self, state: Mapping[str, Any], collector: Collector) -> None:
        self.collector = collector
        self.reserved: frozenset[str] = frozenset()  # tags that only patterns may give
        # Batches that take more lines. A change of a curve's numbering closes them all.
        self.open: dict[tuple[int | None, TagRow, StepRule], LineBatch] = {}
        self._batches: list[LineBatch] = []
        self._offsets = StepOffsets(state)
        self._curves = {
            Key(*key): _PrintedCurve(RunningStep(counter, step), Numbering(numbering))
            for key, counter, step, numbering in state.get("curves", ())
        }
        for rank, _, curves in state.get("ranks", ()):  # as the first release stored them
            for tag, counter, step, epoch, numbering in curves:
                key = Key(clean_name(tag), rank=rank)
                self._curves[key] = _PrintedCurve(RunningStep(counter, step), Numbering(numbering))
                if counter is not None and numbering == Numbering.STEPS:
                    self._offsets[key].shift(counter, NO_EPOCH if epoch is None else epoch)
                    self._offsets[key].offset = max(step - counter, 0)

    def start_batch(self, source: Key, row: TagRow, rule: StepRule) -> LineBatch:
        """`source` is the key of the curves, but for their tags."""
        keys = [self._key(source._replace(tag=clean_name(tag)), row, rule) for tag in row.tags]
        batch = self.open[source.rank, row, rule] = LineBatch(row, rule, keys)
        self._batches.append(batch)
        return batch

    def _key(self, key: Key, row: TagRow, rule: StepRule) -> Key | None:
        if key.tag in self.reserved and not row.is_from_pattern:
            return None
        numbering = self._curves[key].numbering if key in self._curves else None
        if numbering is Numbering.KERAS and row.may_echo_keras:
            return None  # a callback's echo, or what evaluate() returned
        if numbering is Numbering.STEPS and rule is StepRule.SUMMARY:
            key = key._replace(tag=clean_name(f"{key.tag}_epoch"))
        if self.collector.rows(key) is None:
            return None
        curve = self._curves.setdefault(key, _PrintedCurve())
        if curve.numbering is not _NUMBERINGS.get(rule, curve.numbering):
            curve.numbering = _NUMBERINGS[rule]
            self.open.clear()
        return key

    def points(self, now: float) -> dict[Key, Points]:
        parts = defaultdict(list)
        for batch in self._batches:
            if not batch.counters:
                continue
            counters = np.full((len(batch.counters) // 4, 5), min(batch.rule, StepRule.NEXT))
            for column in range(4):
                given = batch.counters[column::4]
                distinct = given[:1] if given.count(given[0]) == len(given) else given
                counters[:, column] = _floats(distinct).clip(-1, MAX_COUNTER)
            for column, (tag, key) in enumerate(zip(batch.row.tags, batch.keys, strict=True)):
                if key:
                    numbers = batch.numbers[column :: len(batch.keys)]
                    is_percent = tag in batch.row.percents
                    values = _floats([*map(from_percent, numbers)] if is_percent else numbers)
                    parts[key].append((counters, values))
        return {key: self._joined(key, parts[key], now) for key in self._curves if key in parts}

    def _joined(self, key: Key, parts: list[tuple[Any, Any]], now: float) -> Points:
        counters, values = parts[0]
        if len(parts) > 1:
            counters, values = (np.concatenate(each) for each in zip(*parts, strict=True))
            order = counters[:, 0].argsort(kind="stable")
            counters, values = counters[order], values[order]
        points = np.empty(len(values), POINT)
        points["time"], points["value"] = now, values
        _, steps, epochs, totals, rules = counters.T
        running = self._curves[key].running
        changes = (np.flatnonzero(rules[1:] != rules[:-1]) + 1).tolist()
        for start, end in pairwise([0, *changes, len(rules)]):
            given = steps[start:end]
            if rules[start] == StepRule.NEXT:
                given = running.advance_all(given)
            elif rules[start] == StepRule.RUN_ON:
                running.counter = int(given[-1])
                given = self._offsets[key].shift_all(given, epochs[start:end], totals[start:end])
            points["step"][start:end], running.step = given, int(given[-1])
        return points

    def counted(self) -> frozenset[Key]:
        """The curves for which the log has named no step or epoch."""
        return frozenset(
            key
            for key, curve in self._curves.items()
            if curve.running.counter is None and curve.numbering is not Numbering.STEPS
        )

    def state(self) -> dict[str, Any]:
        curves = [
            [list(key), curve.running.counter, curve.running.step, curve.numbering.value]
            for key, curve in self._curves.items()
        ]
        return self._offsets.state() | {"curves": curves}


def _floats(numbers: Sequence[str | float]) -> NDArray[np.float64]:
    return np.fromiter(map(float, numbers), np.float64, len(numbers))


def from_percent(number: str) -> float:
    """98.41 gives 0.9841, which dividing the float would not."""
    try:
        return float(f"{number}e-2")
    except ValueError:  # it has an exponent already, or is not finite
        return float(number) / 100

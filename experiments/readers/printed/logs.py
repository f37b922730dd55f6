"""What a format is given beside a line: its memory of that rank, and a place for points."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import Any

from experiments.readers.collector import MAX_STEP, Collector, clean_name
from experiments.readers.points import Key
from experiments.readers.printed.streams import MAX_RANKS
from experiments.readers.steps import RunningStep


class Numbering(StrEnum):
    """What a curve's steps count, so that lines of another kind can be kept off it."""

    STEPS = auto()
    KERAS = auto()
    LINES = auto()


@dataclass(slots=True)
class _Curve:
    rows: list[float]
    running: RunningStep = field(default_factory=RunningStep)
    epoch: int | None = None
    numbering: Numbering = Numbering.LINES


class Log:
    """One rank's share of a log."""

    def __init__(self, rank: int | None, collector: Collector, now: float) -> None:
        self.memory: dict[str, Any] = {}  # JSON, so values are held as the text that was printed
        self.curves: dict[str, _Curve] = {}
        self._rank, self._collector, self._now = rank, collector, now

    def add(self, tag: str, value: float, step: int) -> None:
        if curve := self.curve(tag):
            curve.running.step, curve.numbering = min(step, MAX_STEP), Numbering.STEPS
            curve.rows += (curve.running.step, self._now, value)

    def add_next(
        self, tag: str, value: float, epoch: int | None = None, numbering: Numbering | None = None
    ) -> None:
        """Add a point at its epoch, or just after the last one if there is no new epoch."""
        if curve := self.curve(tag):
            running, curve.numbering = curve.running, numbering or curve.numbering
            step = running.count() if epoch is None else running.advance(epoch, same_pass=True)
            curve.rows += (step, self._now, value)

    def add_counted(
        self, tag: str, value: float, counter: int, epoch: int | None, total: int | None
    ) -> None:
        """Add a point at its counter, running on if the counter starts again with a new epoch."""
        if curve := self.curve(tag):
            last = curve.running.counter
            offset = 0 if last is None else curve.running.step - last
            if last is not None and epoch != curve.epoch and counter <= last:
                offset = max(offset + max(total or 0, last), curve.running.step + 1 - counter)
            curve.running.counter, curve.epoch = counter, epoch
            self.add(tag, value, max(offset, 0) + counter)

    def numbering(self, tag: str) -> Numbering | None:
        return self.curves[tag].numbering if tag in self.curves else None

    def curve(self, tag: str) -> _Curve | None:
        if tag not in self.curves:
            if _too_high(self._rank):
                self._collector.warn("ranks", f"Prefixed ranks from {MAX_RANKS} up are not read.")
                return None
            rows = self._collector.rows(Key(clean_name(tag), rank=self._rank))
            if rows is None:
                return None
            self.curves[tag] = _Curve(rows)
        return self.curves[tag]


class Logs:
    """The ranks of one file."""

    def __init__(self, state: Mapping[str, Any], collector: Collector, now: float) -> None:
        self._collector, self._now = collector, now
        self._logs: dict[int | None, Log] = {}
        for rank, memory, curves in state.get("ranks", ()):
            log = self.of(rank)
            log.memory = copy.deepcopy(memory)
            for tag, counter, step, epoch, numbering in curves:
                if curve := log.curve(tag):
                    curve.running, curve.epoch = RunningStep(counter, step), epoch
                    curve.numbering = Numbering(numbering)

    def of(self, rank: int | None) -> Log:
        if rank not in self._logs:
            log = Log(rank, self._collector, self._now)
            if _too_high(rank):
                return log
            self._logs[rank] = log
        return self._logs[rank]

    def all(self) -> list[Log]:
        return list(self._logs.values())

    def counted(self) -> frozenset[Key]:
        """The curves for which the log has named no step or epoch."""
        return frozenset(
            Key(clean_name(tag), rank=rank)
            for rank, log in self._logs.items()
            for tag, curve in log.curves.items()
            if curve.running.counter is None and curve.numbering is not Numbering.STEPS
        )

    def state(self) -> dict[str, Any]:
        return {
            "ranks": [
                [
                    rank,
                    log.memory,
                    [
                        [t, c.running.counter, c.running.step, c.epoch, c.numbering.value]
                        for t, c in log.curves.items()
                    ],
                ]
                for rank, log in self._logs.items()
            ]
        }


def _too_high(rank: int | None) -> bool:
    return rank is not None and rank >= MAX_RANKS

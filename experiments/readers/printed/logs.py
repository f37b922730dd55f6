"""What a format is given beside a line: its memory of that rank, and a place for points."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import Any

from experiments.readers.collector import MAX_STEP, Collector, clean_name
from experiments.readers.points import Key
from experiments.readers.printed.labels import MAX_RANKS
from experiments.readers.restarts import NO_EPOCH, StepOffset, StepOffsets
from experiments.readers.steps import RunningStep


class Numbering(StrEnum):
    """What a curve's steps count, so that lines of another kind can be kept off it."""

    STEPS = auto()
    KERAS = auto()
    LINES = auto()


@dataclass(slots=True)
class _Curve:
    rows: list[float]
    offset: StepOffset
    running: RunningStep = field(default_factory=RunningStep)
    numbering: Numbering = Numbering.LINES


class Log:
    """One rank's share of a log."""

    def __init__(self, source: Key, collector: Collector, offsets: StepOffsets, now: float) -> None:
        self.memory: dict[str, Any] = {}  # JSON, so values are held as the text that was printed
        self.curves: dict[str, _Curve] = {}
        self.label: int | None = None  # the script's own counter at the start of this line
        self._source, self._collector, self._offsets, self._now = source, collector, offsets, now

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
        """Add a point at its counter, running on if the counter starts again."""
        if curve := self.curve(tag):
            curve.running.counter = counter = min(counter, MAX_STEP)
            epoch = NO_EPOCH if epoch is None else epoch
            self.add(tag, value, curve.offset.shift(counter, epoch, total or 0))

    def offset_of(self, tag: str) -> int:
        return self.curves[tag].offset.offset if tag in self.curves else 0

    def numbering(self, tag: str) -> Numbering | None:
        return self.curves[tag].numbering if tag in self.curves else None

    def curve(self, tag: str) -> _Curve | None:
        if tag not in self.curves:
            if _too_high(self._source.rank):
                self._collector.warn("ranks", f"Prefixed ranks from {MAX_RANKS} up are not read.")
                return None
            key = self._source._replace(tag=clean_name(tag))
            if (rows := self._collector.rows(key)) is None:
                return None
            self.curves[tag] = _Curve(rows, self._offsets[key])
        return self.curves[tag]


class Logs:
    """The ranks of one file."""

    def __init__(self, state: Mapping[str, Any], collector: Collector, now: float) -> None:
        self._collector, self._now = collector, now
        self._logs: dict[int | None, Log] = {}
        self._offsets = StepOffsets(state)
        self._node: str | None = state.get("node")
        for rank, memory, curves in state.get("ranks", ()):
            log = self.of(rank)
            log.memory = copy.deepcopy(memory)
            for tag, counter, step, epoch, numbering in curves:
                if curve := log.curve(tag):
                    curve.running, curve.numbering = (
                        RunningStep(counter, step),
                        Numbering(numbering),
                    )
                    if "offsets" not in state and counter is not None:  # from an earlier version
                        curve.offset.shift(counter, NO_EPOCH if epoch is None else epoch)
                        curve.offset.offset = max(step - counter, 0)

    def of(self, rank: int | None) -> Log:
        if rank not in self._logs:
            log = Log(Key("", self._node, rank), self._collector, self._offsets, self._now)
            if _too_high(rank):
                return log
            self._logs[rank] = log
        return self._logs[rank]

    def start_job(self, name: str) -> None:
        """What follows is another training's, as in a sweep of Hydra's."""
        self._node, self._logs = name, {}

    def all(self) -> list[Log]:
        return list(self._logs.values())

    def counted(self) -> frozenset[Key]:
        """The curves for which the log has named no step or epoch."""
        return frozenset(
            Key(clean_name(tag), self._node, rank)
            for rank, log in self._logs.items()
            for tag, curve in log.curves.items()
            if curve.running.counter is None and curve.numbering is not Numbering.STEPS
        )

    def state(self) -> dict[str, Any]:
        return self._offsets.state() | {
            "node": self._node,
            "ranks": [
                [
                    rank,
                    log.memory,
                    [
                        [t, c.running.counter, c.running.step, None, c.numbering.value]
                        for t, c in log.curves.items()
                    ],
                ]
                for rank, log in self._logs.items()
            ],
        }


def _too_high(rank: int | None) -> bool:
    return rank is not None and rank >= MAX_RANKS

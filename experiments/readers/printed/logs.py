"""What a format is given beside a line's numbers: its memory, and a place for points."""

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import count
from typing import Any

from experiments.readers.collector import Collector, clean_name
from experiments.readers.points import Key
from experiments.readers.printed.batches import (
    LineBatch,
    PrintedCurves,
    StepRule,
    TagRow,
    restored,
)
from experiments.readers.printed.labels import MAX_RANKS
from experiments.readers.printed.shapes import MISSING, Numbers

Counter = str | int  # as it was printed, or MISSING


class RankLog:
    """One rank's share of a log."""

    def __init__(self, rank: int | None, whole: "WholeLog") -> None:
        self.rank, self.whole = rank, whole
        self.memory: dict[str, Any] = {}  # JSON, so values are held as the text that was printed
        # A report of several lines that is being read: its format's name, and what it holds.
        self.report: dict[str, Any] | None = None
        self.bars: dict[str, Any] = {}  # see bars.py
        self._open, self._order = whole.curves.open, whole.order

    def add(
        self,
        row: TagRow,
        numbers: Numbers,
        rule: StepRule,
        step: Counter = MISSING,
        epoch: Counter = MISSING,
        total: Counter = MISSING,
    ) -> None:
        batch = self._open.get((self.rank, row, rule)) or self.batch(row, rule)
        batch.counters += (next(self._order), step, epoch, total)
        batch.numbers += numbers

    def add_stored(
        self,
        values: Iterable[Sequence[str]],
        rule: StepRule,
        *counters: Counter,
        node: str | None = None,
    ) -> None:
        """Add pairs of tag and number."""
        self.add(*restored(values, node), rule, *counters)

    def batch(self, row: TagRow, rule: StepRule) -> LineBatch:
        """Asking for it settles how these tags' curves are numbered."""
        if batch := self._open.get((self.rank, row, rule)):
            return batch
        node = clean_name(row.node) if row.node else self.whole.node
        return self.whole.curves.start_batch(Key("", node, self.rank), row, rule)


Action = Callable[[RankLog, Numbers], None]  # reads a line of one shape


class WholeLog:
    """The ranks of one file, and what they share."""

    def __init__(self, state: Mapping[str, Any], collector: Collector) -> None:
        self.curves = PrintedCurves(state, collector)
        self.order = count()
        self.node: str | None = state.get("node")
        self.result: str | None = state.get("result")
        self.ranks: dict[int | None, RankLog] = {}
        # The first release stored them under "ranks".
        for rank, memory, *_ in copy.deepcopy(state.get("memories", state.get("ranks", ()))):
            log = self.ranks[rank] = RankLog(rank, self)
            log.memory, log.report = memory, memory.pop("report", None)

    def of(self, rank: int | None) -> RankLog | None:
        if rank not in self.ranks:
            if rank is not None and rank >= MAX_RANKS:
                self.curves.collector.warn(
                    "ranks", f"Prefixed ranks from {MAX_RANKS} up are not read."
                )
                return None
            self.ranks[rank] = RankLog(rank, self)
        return self.ranks[rank]

    def start_job(self, name: str) -> None:
        """What follows is another training's, as in a sweep of Hydra's."""
        self.node = name
        self.curves.open.clear()
        for log in self.ranks.values():
            log.memory.clear()

    def state(self) -> dict[str, Any]:
        memories = [[rank, log.memory | {"report": log.report}] for rank, log in self.ranks.items()]
        return self.curves.state() | {
            "node": self.node,
            "result": self.result,
            "memories": memories,
        }

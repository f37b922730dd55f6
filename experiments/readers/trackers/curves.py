"""Collects the points of a tracker's file, and gives each its step."""

from collections.abc import Mapping
from typing import Any

from experiments.readers.collector import MAX_STEP, Collector, Priority, clean_name
from experiments.readers.points import Key, Reading
from experiments.readers.restarts import NO_EPOCH, StepOffsets


class TrackerCurves:
    def __init__(self, state: Mapping[str, Any], priority: Priority) -> None:
        self._collector = Collector(state, priority)
        self.warn = self._collector.warn
        self._offsets = StepOffsets(state)
        # For each curve: its latest step, and the name of the counter that its steps come from.
        self._latest: dict[Key, tuple[int, str]] = {
            Key(tag, node): (step, axis) for tag, node, step, axis in state.get("latest", ())
        }

    def last_step(self, key: Key) -> int | None:
        return self._latest[key][0] if key in self._latest else None

    def axis(self, key: Key) -> str | None:
        return self._latest[key][1] if key in self._latest else None

    def add(self, key: Key, step: int, time: float, value: float, axis: str = "step") -> None:
        if (rows := self._collector.rows(key)) is not None:
            step = min(step, MAX_STEP)
            rows += (step, time, value)
            self._latest[key] = step, axis

    def add_running(
        self, key: Key, step: int, time: float, value: float, axis: str, epoch: int = NO_EPOCH
    ) -> None:
        """For a counter that may start again with each epoch. The curve's steps then run on."""
        if self._collector.rows(key) is not None:
            self.add(key, self._offsets[key].shift(step, epoch), time, value, axis)

    def add_counted(self, key: Key, time: float, value: float) -> None:
        """For a point with no step. Such points are counted from 1."""
        self.add(key, (self.last_step(key) or 0) + 1, time, value, axis="")

    def reading(
        self, consumed: int, state: dict[str, Any], settings: dict[str, Any] | None = None
    ) -> Reading:
        points = self._collector.points()
        latest = [[key.tag, key.node, *rest] for key, rest in self._latest.items()]
        return Reading(
            consumed,
            self._collector.state() | self._offsets.state() | {"latest": latest} | state,
            points,
            self._collector.warnings,
            counted=frozenset(key for key in points if not self.axis(key)),
            settings=settings or {},
        )


def key_of(tag: str, node: str | None = None) -> Key:
    return Key(clean_name(tag), node and clean_name(node))

"""TensorBoard event files, as PyTorch, TensorFlow, Keras and tensorboardX write them."""

import zlib
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
from tensorboard.compat.proto import event_pb2

from experiments.readers import bulk
from experiments.readers.collector import LATEST_TIME, Collector, Priority, clean_name, no_priority
from experiments.readers.framing import frame, scan
from experiments.readers.points import MAX_TAGS, POINT, Key, Points, Reading, joined
from experiments.readers.restarts import StepOffsets
from experiments.readers.summaries import SCALARS, number_of, parse_event, plugin_of

__all__ = ["FILE_HEADER", "frame", "read", "scalar_events"]

# Without this first record, TensorBoard discards data whenever steps go backwards.
FILE_HEADER = frame(event_pb2.Event(file_version="brain.Event:2").SerializeToString())

SLICE = 2**20  # bytes decoded at once: their arrays stay in the processor's cache


def read(
    data: bytes,
    state: Mapping[str, Any],
    *,
    now: float,
    final: bool,
    priority: Priority = no_priority,
) -> Reading:
    offsets = StepOffsets(state)
    readings, at, size, is_last = [], 0, SLICE, False
    parts = defaultdict(list)
    while not is_last:
        is_last = at + size >= len(data)
        reading = _read_slice(
            data[at : at + size], state, priority, now=now, final=final and is_last
        )
        readings.append(reading)
        for key, points in reading.points.items():
            parts[key].append(points)
        at, state = at + reading.consumed, reading.state
        size = SLICE if reading.consumed else 2 * size
    curves = {key: joined(its) for key, its in parts.items()}
    for key, points in curves.items():
        points["step"] = offsets[key].shift_all(points["step"])
    return Reading(
        at,
        reading.state | offsets.state(),
        curves,
        tuple(warning for reading in readings for warning in reading.warnings),
        b"".join(reading.records for reading in readings),
    )


def _read_slice(
    data: bytes, state: Mapping[str, Any], priority: Priority, *, now: float, final: bool
) -> Reading:
    collector = Collector(state, priority)
    frames = scan(data, state, collector.warn, final=final)
    usual = bulk.decode(data, frames.starts, frames.ends)
    rest = _OneByOne(state)
    left = np.delete(np.arange(len(frames.starts)), usual.records)
    for record, start, end in np.c_[left, frames.starts[left], frames.ends[left]].tolist():
        if (event := parse_event(data[start:end])) is None:
            place = state.get("offset", 0) + start
            collector.warn("event", f"The data at byte {place} is not an event, and is skipped.")
        else:
            rest.add(record, event)
    points = _curves(usual, rest.scalars(), collector, now)
    opened = state.get("opened", False)
    records = b"".join(rest.records if opened or not rest.records else [FILE_HEADER, *rest.records])
    after = {"opened": opened or bool(records), "foreign": sorted(rest.foreign)}
    return Reading(
        frames.consumed,
        collector.state() | frames.state | after,
        points,
        collector.warnings,
        records,
    )


def scalar_events(tag: str, points: Points) -> bytes:
    """Records to append to a file that opens with FILE_HEADER. TensorBoard's values are float32."""
    event = event_pb2.Event()
    value = event.summary.value.add(tag=tag)
    records = []
    for event.step, event.wall_time, value.simple_value in points.tolist():
        records.append(frame(event.SerializeToString()))
    return b"".join(records)


class _OneByOne:
    """Sorts the values of events into scalars and records of everything else."""

    def __init__(self, state: Mapping[str, Any]) -> None:
        # Checksums of the tags that another plugin has claimed.
        self.foreign: set[int] = set(state.get("foreign", ()))
        self.records: list[bytes] = []
        self._names: list[str] = []
        self._places: list[int] = []
        self._rows: list[tuple[int, float, float]] = []

    def add(self, record: int, event: Any) -> None:
        others = []
        for value in event.summary.value:
            tag = value.tag or value.node_name
            if (number := self._scalar(tag, value)) is None:
                others.append(value)
            else:
                self._names.append(tag)
                self._places.append(record)
                self._rows.append((event.step, event.wall_time, number))
        if others:
            kept = event_pb2.Event(wall_time=event.wall_time, step=event.step)
            kept.summary.value.extend(others)
            self.records.append(frame(kept.SerializeToString()))

    def _scalar(self, tag: str, value: Any) -> float | None:
        plugin = plugin_of(value)
        if plugin == SCALARS:
            return number_of(value)
        checksum = zlib.crc32(tag.encode())
        if plugin and len(self.foreign) < MAX_TAGS:
            self.foreign.add(checksum)
        return None if plugin or checksum in self.foreign else number_of(value)

    def scalars(self) -> bulk.Scalars:
        indices: dict[str, int] = {}
        tags = np.array([indices.setdefault(name, len(indices)) for name in self._names], np.int64)
        places = np.array(self._places, np.int64)
        return bulk.Scalars(places, tags, list(indices), np.array(self._rows, POINT))


def _curves(
    usual: bulk.Scalars, rest: bulk.Scalars, collector: Collector, now: float
) -> dict[Key, Points]:
    """Merge both decodings, in the order written, and part them by tag."""
    order = np.argsort(np.r_[usual.records, rest.records], kind="stable")
    tags = np.r_[usual.tags, rest.tags + len(usual.names)][order]
    points = joined([usual.points, rest.points]).take(order)
    points["time"][~((points["time"] > 0) & (points["time"] < LATEST_TIME))] = now
    names = usual.names + rest.names
    keys: dict[Key, int] = {}
    curve_of_tag = np.full(len(names), -1, np.int16)
    firsts = np.full(len(names), len(tags))
    np.minimum.at(firsts, tags, np.arange(len(tags)))
    for tag in np.argsort(firsts).tolist():
        key = Key(clean_name(names[tag]))
        if collector.rows(key) is not None:
            curve_of_tag[tag] = keys.setdefault(key, len(keys))
    curves = curve_of_tag[tags]
    order = np.argsort(curves, kind="stable")
    bounds = np.searchsorted(curves[order], np.arange(len(keys) + 1))
    return {
        key: points.take(order[bounds[curve] : bounds[curve + 1]]) for key, curve in keys.items()
    }

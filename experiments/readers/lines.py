"""The file that $QBOARD_METRICS names: one JSON object a line, like {"step": 3, "loss": 0.2}."""

import copy
import json
import math
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

import numpy as np
import orjson

from experiments.readers import uniform_lines
from experiments.readers.collector import (
    LATEST_TIME,
    MAX_STEP,
    Collector,
    Priority,
    clean_name,
    no_priority,
)
from experiments.readers.long_json import MAX_DEPTH, LongObject
from experiments.readers.points import MAX_LINE_BYTES, MAX_TAGS, POINT, Key, Points, Reading
from experiments.readers.restarts import NO_EPOCH, StepOffsets
from experiments.readers.steps import RunningStep
from experiments.readers.text import decode
from experiments.readers.uniform_lines import MAX_EPOCH

_COUNTERS = ("iteration", "epoch", "round")  # innermost first
_RESERVED = frozenset({"step", "time", "node", *_COUNTERS})
_NO_STEP = NO_EPOCH - 1
_BLOCK = 512  # lines
_EXAMPLE = '{"step": 3, "loss": 0.2}'


def read(
    data: bytes,
    state: Mapping[str, Any],
    *,
    now: float,
    final: bool,
    priority: Priority = no_priority,
) -> Reading:
    decoded = decode(data, state.get("encoding"), final=final)
    curves = _Curves(state, Collector(state, priority), now)
    unfinished = state.get("unfinished", "")
    long = LongObject(**copy.deepcopy(state["long"])) if state.get("long") else None
    if len(unfinished) > MAX_LINE_BYTES:  # earlier versions stored only the start of such a line
        long = LongObject(is_broken=True)
    lines = (unfinished + decoded.text).split("\n")
    unfinished = "" if final else lines.pop()
    first = state.get("line", 1)
    for start in range(0, len(lines), _BLOCK):
        block = lines[start : start + _BLOCK]
        if not long and (table := uniform_lines.parse(block)):
            curves.add_table(table)
            continue
        for number, line in enumerate(block, first + start):
            try:
                is_long = long or len(line) > MAX_LINE_BYTES
                record = _checked(curves.scan(long, line).record()) if is_long else _parse(line)
                if record:
                    curves.add(record)
            except _BadLine as error:
                curves.collector.warn(
                    str(error), f"Line {number} {error}. It and others like it are skipped."
                )
            long = None
    if long or len(unfinished) > MAX_LINE_BYTES:
        long, unfinished = curves.scan(long, unfinished), ""
    position = {
        "encoding": decoded.encoding,
        "unfinished": unfinished,
        "long": long and vars(long),
        "line": first + len(lines),
    }
    points = curves.points()
    return Reading(
        decoded.consumed,
        curves.state() | position,
        points,
        curves.collector.warnings,
        counted=frozenset(key for key in points if curves.is_counted(key, points[key])),
    )


class _BadLine(Exception):
    """Completes "Line 7 ..."."""


def _parse(line: str) -> dict[str, Any] | None:
    if not line.strip():
        return None
    try:
        record = orjson.loads(line) if "}" in line else None
    except orjson.JSONDecodeError:
        try:  # Python writes NaN and Infinity bare, which only its own parser accepts.
            record = json.loads(line)
        except (ValueError, RecursionError):
            record = None
    return _checked(record)


def _checked(record: object) -> dict[str, Any]:
    if type(record) is not dict:
        raise _BadLine(f"is not a JSON object like {_EXAMPLE}")
    return record


class _Curves:
    def __init__(self, state: Mapping[str, Any], collector: Collector, now: float) -> None:
        self.collector = collector
        self._offsets = StepOffsets(state)
        # One item for each record. Until `points`, a row holds its record's index for a time.
        self._times: list[float] = []
        self._epochs: list[int] = []
        self._now = now
        self._plain: dict[str, list[float]] = {}  # tags without a node, as they are written
        self._running = {
            Key(tag, node): (RunningStep(counter, step), outer)
            for tag, node, counter, step, outer in state.get("running", ())
        }

    def scan(self, long: LongObject | None, text: str) -> LongObject:
        long = long or LongObject()
        long.feed(text, lambda tag: 2 if tag in _RESERVED else self.collector.priority(tag))
        return long

    def add(self, record: dict[str, Any]) -> None:
        step = record.pop("step", None)
        if step is not None and not (type(step) is int and 0 <= step <= MAX_STEP):
            step = _step(step)
        time = record.pop("time", self._now)
        if not (type(time) is float and 0 <= time < LATEST_TIME):
            time = _time(time, self._now)
        index = len(self._times)
        self._times.append(time)
        if step is None:
            self._epochs.append(_NO_STEP)
        else:
            self._epochs.append(
                _epoch(record) if "epoch" in record or "round" in record else NO_EPOCH
            )
        if step is None or "node" in record:
            self._add_slowly(record, step, index)
            return
        plain = self._plain
        for name, value in record.items():
            if type(value) is float and (rows := plain.get(name)) is not None:
                rows += (step, index, value)
            elif name not in _RESERVED:
                for tag, number in _numbers(name, value, MAX_DEPTH):
                    if (rows := self.collector.rows(Key(clean_name(tag)))) is not None:
                        rows += (step, index, number)
                        if len(plain) < MAX_TAGS:
                            plain[tag] = rows

    def add_table(self, table: uniform_lines.Table) -> None:
        """The same as `add` on each of its lines."""
        count, first = len(table.steps), len(self._times)
        self._times += table.times or [self._now] * count
        self._epochs += table.epochs or [NO_EPOCH] * count
        for name, values in table.values.items():
            points = np.empty(count, POINT)
            points["step"], points["value"] = table.steps, values
            points["time"] = np.arange(first, first + count)
            self.collector.extend(Key(name), points)

    def _add_slowly(self, record: dict[str, Any], step: int | None, index: int) -> None:
        node = _node(record.get("node"))
        counters = _counters(record) if step is None else []
        for name, value in record.items():
            if name in _RESERVED:
                continue
            for tag, number in _numbers(name, value, MAX_DEPTH):
                key = Key(clean_name(tag), node)
                if (rows := self.collector.rows(key)) is not None:
                    rows += (
                        self._next_step(key, counters) if step is None else step,
                        index,
                        number,
                    )

    def _next_step(self, key: Key, counters: list[int | None]) -> int:
        running, last_outer = self._running.get(key) or (RunningStep(), None)
        given = [counter for counter in counters if counter is not None]
        self._running[key] = running, given[1:]
        if not given:
            return running.count()
        # A repeated iteration is a new epoch; a repeated epoch or round is one more point of it.
        return running.advance(given[0], same_pass=counters[0] is None and given[1:] == last_outer)

    def points(self) -> dict[Key, Points]:
        found = self.collector.points()
        times, epochs = np.array(self._times), np.array(self._epochs, np.int64)
        for key, points in found.items():
            records = points["time"].astype(np.int64)
            points["time"] = times[records]
            given = epochs[records] != _NO_STEP
            steps = points["step"]
            steps[given] = self._offsets[key].shift_all(steps[given], epochs[records[given]])
        return found

    def is_counted(self, key: Key, points: Points) -> bool:
        if key not in self._running or (running := self._running[key][0]).counter is not None:
            return False
        return np.array_equal(points["step"], running.step - np.arange(len(points))[::-1])

    def state(self) -> dict[str, Any]:
        running = [
            [key.tag, key.node, steps.counter, steps.step, outer]
            for key, (steps, outer) in self._running.items()
        ]
        return self.collector.state() | self._offsets.state() | {"running": running}


def _numbers(tag: str, value: object, depth: int) -> Iterator[tuple[str, float]]:
    if isinstance(value, dict):
        if depth:
            for name, inner in value.items():
                yield from _numbers(f"{tag}/{name}", inner, depth - 1)
    elif (number := _number(value)) is not None:
        yield tag, number


def _number(value: object) -> float | None:
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        return None
    try:
        return float(str(value) if isinstance(value, int) else value)  # a huge int is infinite
    except ValueError:
        return None


def _step(value: object) -> int:
    number = value if type(value) is int else _number(value)
    if number is None or not abs(number) <= MAX_STEP or number != int(number):
        raise _BadLine('has a "step" that is not a whole number of at most 18 digits')
    return int(number)


def _counters(record: dict[str, Any]) -> list[int | None]:
    numbers = [_number(record.get(name)) for name in _COUNTERS]
    return [math.floor(n) if n is not None and 0 <= n <= MAX_STEP else None for n in numbers]


def _epoch(record: dict[str, Any]) -> int:
    """One number that rises with the round, and with the epoch inside it."""
    epoch = record.get("epoch")
    if type(epoch) is int and 0 <= epoch <= MAX_EPOCH and "round" not in record:
        return epoch
    _, epoch, round_ = _counters(record)
    return min(round_ or 0, MAX_EPOCH) * (MAX_EPOCH + 1) + min(epoch or 0, MAX_EPOCH)


def _time(value: object, now: float) -> float:
    seconds = _number(value)
    if seconds is None and isinstance(value, str):
        try:
            moment = datetime.fromisoformat(value)
        except ValueError:
            return now
        seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return seconds if seconds is not None and 0 <= seconds < LATEST_TIME else now


def _node(value: object) -> str | None:
    if value is None or value == "":
        return None
    if not isinstance(value, str | int | float):
        raise _BadLine('has a "node" that is neither text nor a number')
    return clean_name(str(value))

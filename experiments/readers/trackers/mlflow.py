"""MLflow's file store, and the rows of its database as remote/mlflow_export.py prints them."""

import math
import re
import sys
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from experiments.readers.collector import Priority, no_priority
from experiments.readers.points import Key, Reading
from experiments.readers.text import decode, split_lines
from experiments.readers.trackers.columns import is_counter
from experiments.readers.trackers.curves import TrackerCurves, key_of
from experiments.readers.trackers.values import add_setting, as_number, as_step, as_time, parse_json

# A logged model's folder, models/m-ID/, repeats its run's metrics.
_STORE_PATH = re.compile(r"(?<!\.trash)/\d+/([0-9a-f]{32})/(metrics|params)/(.+)")
# The name and digest of a data set may follow. Before MLflow 1.0 there was no step.
_METRIC_LINE = re.compile(r"(\d{1,18}) (\S+)(?: (-?\d{1,18})(?: .*)?)?")
_CONSTANTS = {"True": True, "False": False, "None": None}


class StoreFile(NamedTuple):
    run_id: str
    kind: Literal["metrics", "params"]
    name: str


def store_file(path: str) -> StoreFile | None:
    """What a file of the file store holds, by its path."""
    match = _STORE_PATH.search(f"/{path}")
    return match and StoreFile(match[1], "metrics" if match[2] == "metrics" else "params", match[3])


def read_metric(
    data: bytes,
    state: Mapping[str, Any],
    *,
    now: float,
    final: bool,
    name: str,
    priority: Priority = no_priority,
) -> Reading:
    """One metric's file, which has lines of `milliseconds value step`."""
    lines, consumed, position = _whole_lines(data, state, final=final)
    curves = TrackerCurves(state, priority)
    for line in lines:
        match = _METRIC_LINE.fullmatch(line.strip())
        if match and (value := _float(match[2])) is not None:
            time = as_time(int(match[1]) / 1000, now)
            _add(curves, key_of(name), int(match[3] or 0), time, value)
        elif line.strip():
            curves.warn("line", "A line is not `time value step`. It and others are skipped.")
    return curves.reading(consumed, position)


def read_param(
    data: bytes, state: Mapping[str, Any], *, now: float, final: bool, name: str
) -> Reading:
    """One parameter's file, which has its value as text and is written once."""
    decoded = decode(data, "utf-8", final=final)
    text = (state.get("text", "") + decoded.text)[:8000]  # MLflow allows no more
    settings: dict[str, Any] = {}
    add_setting(settings, name, _typed(text))
    return Reading(decoded.consumed, {"text": text}, settings=settings)


def read_export(
    data: bytes,
    state: Mapping[str, Any],
    *,
    now: float,
    final: bool,
    priority: Priority = no_priority,
) -> Reading:
    """A database may hold several MLflow runs, so each key's `node` is the id of its run."""
    lines, consumed, position = _whole_lines(data, state, final=final)
    curves = TrackerCurves(state, priority)
    settings: dict[str, Any] = {}
    cursor = state.get("cursor", [0, 0])
    for line in lines:
        match parse_json(line):
            case ["metric", [int(metrics), int(params)], str(run), str(name), cell, step, int(ms)]:
                if metrics > cursor[0] and (value := as_number(cell)) is not None:
                    if abs(value) == sys.float_info.max:  # as the database stores infinity
                        value = math.copysign(math.inf, value)
                    time = as_time(ms / 1000 if as_step(ms) else None, now)
                    _add(curves, key_of(name, run), as_step(step) or 0, time, value)
            case ["param", [int(metrics), int(params)], str(), str(name), str(text)]:
                add_setting(settings, name, _typed(text))
            case _:
                continue
        cursor = [max(cursor[0], metrics), max(cursor[1], params)]
    return curves.reading(consumed, position | {"cursor": cursor}, settings)


def _add(curves: TrackerCurves, key: Key, step: int, time: float, value: float) -> None:
    """MLflow records step 0 for a point that has none, so repeats of step 0 are counted."""
    if is_counter(key.tag):
        return
    last, step = curves.last_step(key), max(step, 0)
    is_counting = curves.axis(key) in ("zero", "count")
    if last is None and not step:
        curves.add(key, 0, time, value, "zero")
    elif is_counting and last is not None and step <= last:
        curves.add(key, last + 1, time, value, "count")
    else:
        curves.add_running(key, step, time, value, "step")


def _whole_lines(
    data: bytes, state: Mapping[str, Any], *, final: bool
) -> tuple[list[str], int, dict[str, Any]]:
    """Every line is written with its line end, so one without is cut short."""
    decoded = decode(data, "utf-8", final=final)
    lines, unfinished = split_lines(state.get("unfinished", ""), decoded.text, final=False)
    return lines, decoded.consumed, {"unfinished": unfinished}


def _float(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None


def _typed(text: str) -> object:
    """MLflow stores parameters as text. `0.01` was a number, but `1.10` and `007` were not."""
    if text in _CONSTANTS:
        return _CONSTANTS[text]
    value = parse_json(text)
    return value if type(value) in (int, float) and repr(value) == text else text

"""Turns the rows of a CSV or JSON-lines file into points, if the file logs training."""

import re
from datetime import UTC, datetime
from typing import Any

from experiments.readers.printed.names import held_out_phase
from experiments.readers.restarts import NO_EPOCH
from experiments.readers.trackers.columns import (
    ColumnRole,
    counter_order,
    is_counter,
    logs_training,
    normalized,
    role_of,
)
from experiments.readers.trackers.curves import TrackerCurves, key_of
from experiments.readers.trackers.values import as_number, as_step, as_time

Row = dict[str, Any]

_FLOAT = r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan|inf(?:inity)?)"
_WRAPPER = r"(?:\w+\.)*(?:tensor|array|float\d*|int\d*)\(\[*"  # as `str` shows a tensor
_NUMBER = re.compile(
    rf"{_WRAPPER}({_FLOAT})(?:\]*(?:\)|, *[a-z_]+=|, shape).*)|\[({_FLOAT})\]|({_FLOAT}) ?%?",
    re.IGNORECASE | re.ASCII,
)
_OUT_OF = re.compile(r"(\d{1,18}) ?/ ?\d+")  # epoch 3/10
_EARLIEST_TIME = 1e9  # a smaller number is a duration
_NAME_COLUMNS = ("metric", "metric_name", "tag", "key", "name")
_NODE_COLUMNS = ("node", "node_id")
_NOT_CURVES = (ColumnRole.COUNTER, ColumnRole.TIME, ColumnRole.GROUP, ColumnRole.PHASE)


def in_wide_form(row: Row) -> Row:
    """A row like `step=3, metric=loss, value=0.5` becomes `step=3, loss=0.5`."""
    columns = {normalized(name): name for name in row}
    name = next((columns[it] for it in _NAME_COLUMNS if it in columns), None)
    if "value" not in columns or name is None or not isinstance(row[name], str):
        return row
    rest = {it: cell for it, cell in row.items() if it not in (name, columns["value"])}
    return rest | {row[name]: row[columns["value"]]}


def starts_a_log(row: Row) -> bool:
    """Whether a file whose first row this is logs training, and not data, predictions or trials."""
    return could_start_a_log(row) and not _is_like_a_trial(row)


def could_start_a_log(row: Row) -> bool:
    if any(map(is_counter, row)) and not _counters(row):
        return False
    return logs_training(row, has_free_text=bool(_free_text(row)))


def needs_second_row(first: Row) -> bool:
    """Whether it may also start a table with a row for each sample, class or trial."""
    return _is_like_a_trial(first) or bool(_free_text(first) and _counters(first))


def continues_a_log(first: Row, second: Row) -> bool:
    before, after = _counters(first), _counters(second)
    if _is_like_a_trial(first):
        return after > before and _settings(second) == _settings(first)
    position = [(_counters(row), _phase(row), _group(row)) for row in (first, second)]
    return position[0] != position[1] or _free_text(second) == _free_text(first)


def _is_like_a_trial(row: Row) -> bool:
    """A table of trials has the settings of each, and the epoch at which it was best."""
    counters = _counters(row)
    is_late_epoch = bool(counters) and normalized(counters[0][0]) == "epoch" and counters[0][1] > 1
    return is_late_epoch and bool(_settings(row))


def _settings(row: Row) -> Row:
    return {it: cell for it, cell in _cells(row, ColumnRole.SETTING) if number(cell) is not None}


def _free_text(row: Row) -> Row:
    cells = _cells(row, ColumnRole.UNKNOWN)
    return {it: cell for it, cell in cells if isinstance(cell, str) and number(cell) is None}


def add_row(row: Row, curves: TrackerCurves, now: float) -> None:
    roles = {name: role_of(name) for name in row}
    counters = _counters(row)
    if ColumnRole.SAMPLE in roles.values() or (
        ColumnRole.COUNTER in roles.values() and not counters
    ):
        return
    axis, position = counters[0] if counters else ("", 0.0)
    axis = key_of(normalized(axis)).tag if axis else ""
    epoch = next((int(it) for name, it in counters[1:] if "epoch" in name.lower()), NO_EPOCH)
    time, phase, node = _time(row, now), _phase(row), _group(row)
    for name, cell in row.items():
        if roles[name] in _NOT_CURVES or not name or (value := number(cell)) is None:
            continue
        key = key_of(f"{phase}_{name}" if phase and phase not in name.lower() else name, node)
        if (used := curves.axis(key)) and used != axis:
            if not axis:
                continue
            key = key_of(f"{key.tag}_{axis}", node)  # an epoch's summary of what is logged by step
            used = curves.axis(key)
        if not axis or used == "" or (used is None and position % 1):
            curves.add_counted(key, time, value)
        else:
            curves.add_running(key, int(position), time, value, axis, epoch)


def number(cell: object) -> float | None:
    if not isinstance(cell, str):
        return as_number(cell)
    match = _NUMBER.fullmatch(cell)
    return float(match[match.lastindex or 0]) if match else None


def _counters(row: Row) -> list[tuple[str, float]]:
    """Those that have a value in this row, the preferred first."""
    found = []
    for name, cell in row.items():
        if (order := counter_order(name)) is not None:
            out_of = _OUT_OF.fullmatch(cell) if isinstance(cell, str) else None
            value = number(out_of[1] if out_of else cell)
            if value is not None and as_step(value // 1) is not None:
                found.append((order, name, value))
    return [(name, value) for _, name, value in sorted(found)]


def _cells(row: Row, role: ColumnRole) -> list[tuple[str, Any]]:
    return [
        (it, cell) for it, cell in row.items() if role_of(it) is role and cell not in ("", None)
    ]


def _time(row: Row, now: float) -> float:
    for _, cell in _cells(row, ColumnRole.TIME):
        if (seconds := number(cell)) is None:
            try:
                moment = datetime.fromisoformat(str(cell))
            except ValueError:
                continue
            seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        if seconds >= _EARLIEST_TIME:
            return as_time(seconds, now)
    return now


def _phase(row: Row) -> str | None:
    for _, cell in _cells(row, ColumnRole.PHASE):
        words = normalized(str(cell)[:100]).replace("_", " ")
        if phase := "train" if words.startswith("train") else held_out_phase(words):
            return phase
    return None


def _group(row: Row) -> str | None:
    cells = _cells(row, ColumnRole.GROUP)
    if len(cells) == 1 and normalized(cells[0][0]) in _NODE_COLUMNS:
        return str(cells[0][1])
    return ", ".join(f"{name} {cell}" for name, cell in cells) or None

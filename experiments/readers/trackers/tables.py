"""CSV and JSON-lines metrics files, such as those of Lightning, Keras, Ultralytics and SB3.

A file that turns out to hold something else has `rejected` in its state, and need not be read on.
"""

import csv
import re
from collections.abc import Mapping
from typing import Any

from experiments.readers.collector import Priority, clean_name, no_priority
from experiments.readers.points import MAX_LINE_BYTES, Reading
from experiments.readers.text import decode, split_lines
from experiments.readers.trackers import rows
from experiments.readers.trackers.columns import ColumnRole, role_of
from experiments.readers.trackers.curves import TrackerCurves
from experiments.readers.trackers.values import flattened, parse_json

MAX_LINES_BEFORE_FIRST_ROW = 100  # titles, comments, or records of a run's settings

_DELIMITERS = ",\t;|"
_HEADER_ROLES = (ColumnRole.COUNTER, ColumnRole.METRIC)
_DECIMAL_COMMA = re.compile(r"[-+]?\d+,\d+(?:[eE][-+]?\d+)? ?%?")


def read(
    data: bytes,
    state: Mapping[str, Any],
    *,
    now: float,
    final: bool,
    priority: Priority = no_priority,
    ended_normally: bool = True,
) -> Reading:
    """Unless the program `ended_normally`, a last line with no line end may be cut short."""
    if state.get("rejected"):
        return Reading(len(data), dict(state))
    decoded = decode(data, "utf-8", final=final)
    lines, unfinished = split_lines(
        state.get("unfinished", ""),
        decoded.text.replace("\r", "\n"),
        final=final and ended_normally,
    )
    curves = TrackerCurves(state, priority)
    table = _MetricsTable(state, curves, now)
    for line in lines:
        if line.strip():
            table.read(line)
        if table.is_rejected:
            break
    if final:
        table.finish()
    if table.is_rejected or (not table.is_log and len(unfinished) > MAX_LINE_BYTES):
        return Reading(len(data), {"rejected": True})
    return curves.reading(decoded.consumed, table.state() | {"unfinished": unfinished})


class _MetricsTable:
    def __init__(self, state: Mapping[str, Any], curves: TrackerCurves, now: float) -> None:
        self._curves, self._now = curves, now
        self._header: list[str] = state.get("header", [])
        self._delimiter: str = state.get("delimiter", "")
        self.is_log: bool = state.get("is_log", False)
        self._lines: int = state.get("lines", 0)  # that are not blank
        self._first_row: rows.Row | None = state.get("first_row")  # until the second decides
        self.is_rejected = False

    def state(self) -> dict[str, Any]:
        return {
            "header": self._header,
            "delimiter": self._delimiter,
            "is_log": self.is_log,
            "lines": self._lines,
            "first_row": self._first_row,
        }

    def finish(self) -> None:
        if self._first_row and rows.starts_a_log(self._first_row):
            self._add(self._first_row)

    def read(self, line: str) -> None:
        self._lines += 1
        if len(line) > MAX_LINE_BYTES:
            self.is_rejected = not self.is_log
            self._skip("long", f"is longer than {MAX_LINE_BYTES} characters")
        elif not self._header and line.lstrip().startswith("{"):
            self._read_json(line)
        else:
            self._read_csv(line)
        if not self.is_log and self._lines >= MAX_LINES_BEFORE_FIRST_ROW:
            self.is_rejected = True

    def _read_json(self, line: str) -> None:
        record = parse_json(line)
        if not isinstance(record, dict):
            self._skip("json", "is not a JSON object")
            return
        cells = (cell for name, value in record.items() for cell in flattened(name, value, "/"))
        row = rows.in_wide_form(dict(cells))
        # Records of other kinds, such as a run's settings, lie between those with a counter.
        has_counter = any(role_of(name) is ColumnRole.COUNTER for name in row)
        if (self.is_log and has_counter) or rows.starts_a_log(row):
            self._add(row)

    def _read_csv(self, line: str) -> None:
        delimiter = self._delimiter or max(_DELIMITERS, key=line.count)
        cells = [
            it.strip()
            for it in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
        ]
        if _is_header(cells):  # a program that appends to the file may write another
            self._header = [name and clean_name(name.lstrip("# ")) for name in cells]
            self._delimiter = delimiter
            return
        if not self._header or not any(cells) or line.startswith("#"):
            return
        width = len(self._header)
        if any(cells[width:]) or any(self._header[len(cells) :]):
            self._skip("cells", f"has {len(cells)} cells, and the header has {width}")
            return
        if delimiter != ",":
            cells = [it.replace(",", ".") if _DECIMAL_COMMA.fullmatch(it) else it for it in cells]
        if not self.is_log and all(rows.number(it) is None for it in cells):
            return  # such as a row of units
        wide = dict(zip(self._header, cells, strict=False))
        row = rows.in_wide_form(wide)
        if self.is_log:
            self._add(row)
        elif self._first_row:
            self.is_rejected = not rows.continues_a_log(self._first_row, row)
            self._add(self._first_row)
            self._add(row)
        elif not rows.could_start_a_log(row):
            self.is_rejected = row is wide  # in the long form, a later row may name a metric
        elif rows.needs_second_row(row):
            self._first_row = row
        else:
            self._add(row)

    def _add(self, row: rows.Row) -> None:
        self.is_log, self._first_row = True, None
        rows.add_row(row, self._curves, self._now)

    def _skip(self, kind: str, reason: str) -> None:
        if self.is_log:
            self._curves.warn(
                kind, f"Row {self._lines} {reason}. It and others like it are skipped."
            )


def _is_header(cells: list[str]) -> bool:
    names = [cell for cell in cells if cell]
    return (
        len(names) > 1
        and all(rows.number(name) is None for name in names)
        and any(role_of(name) in _HEADER_ROLES for name in names)
    )

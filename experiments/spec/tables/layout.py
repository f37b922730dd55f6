"""Finds the header below a table's title, and the rows below the header."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from clusters.text import LineError, shown
from experiments.spec.limits import MAX_RUNS, MAX_VALUES
from experiments.spec.values import Params

TOP_LINES = 100  # the header is among these

_PROSE = re.compile(r":(\s|$)|\S\s+\d|\S\s+\S+\s+\S")
_NUMBER = re.compile(r"[-+]?[\d.,]+([eE][-+]?\d+)?")
_TOTAL = re.compile(r"(grand |sub)?(totals?|sum|summe|average):?", re.IGNORECASE)


class TableLine(NamedTuple):
    number: int
    cells: Sequence[object]  # "" where empty; at least one is filled

    @property
    def filled(self) -> list[str]:
        return [str(cell) for cell in self.cells if cell != ""]


def check_size(lines: int, cells: int) -> None:
    if lines > MAX_RUNS + TOP_LINES:
        raise ValueError(f"has more than {MAX_RUNS:,} runs, which is the limit")
    if cells > MAX_VALUES:
        raise ValueError(f"has more than {MAX_VALUES:,} cells")


def find_header(lines: Sequence[TableLine]) -> int:
    """The index of the first line that is not a title, a note or a comment."""
    top = lines[:TOP_LINES]
    width = max((len(line.filled) for line in top if not _is_comment(line)), default=0)
    for index, (line, below) in enumerate(pairwise(top)):
        if not (_is_comment(line) or _is_title(line, below, width)):
            return index
    return len(top) - 1


def is_header(line: TableLine) -> bool:
    return not any(_NUMBER.fullmatch(cell) for cell in line.filled)


def records(lines: Sequence[TableLine], delimiter: str) -> Iterator[tuple[int, Params]]:
    if not lines:
        return
    start = find_header(lines)
    header, names = lines[start], _names(lines[start])
    for line in lines[start + 1 :]:
        filled = line.filled
        if _is_comment(line) or filled == header.filled:
            continue
        is_note = len(filled) == 1 < len(header.filled) and (
            _PROSE.search(filled[0]) or (delimiter and len(line.cells) == 1)
        )
        # A lone cell in brackets may be a list, but a lone dash among empty cells is not a run.
        may_be_units = len(filled) > 1 or (filled == ["-"] and len(header.filled) > 1)
        is_units = line is lines[start + 1] and may_be_units and _are_units(filled)
        if is_note or is_units or (line is lines[-1] and _TOTAL.fullmatch(filled[0])):
            raise LineError(
                line.number,
                f"{shown(filled[0])} looks like a note, units, a total or a cut line, not a run. "
                "Remove it, or fill the row",
            )
        row = {}
        for column, cell in enumerate(line.cells):
            if cell != "" and column in names:
                row[names[column]] = cell
            elif cell != "" and not (column == 0 and str(cell).isdecimal()):  # pandas' row number
                advice = ". Write decimals with a point, and quote text that holds a comma"
                raise LineError(
                    line.number,
                    f"{shown(cell)} is in column {column + 1}, which has no name on line "
                    f"{header.number}{advice if delimiter == ',' else ''}",
                )
        yield line.number, row


def _names(header: TableLine) -> dict[int, str]:
    if not is_header(header) or any(re.search("[,;\t]", name) for name in header.filled):
        found = shown(", ".join(header.filled))
        raise LineError(header.number, f"expected a header that names the columns, not {found}")
    for name, count in Counter(header.filled).items():
        if count > 1:
            raise LineError(header.number, f"two columns are named {shown(name)}")
    return {column: str(cell) for column, cell in enumerate(header.cells) if cell != ""}


def _are_units(cells: list[str]) -> bool:
    return all(re.fullmatch(r"-+|%|[(\[][^\d\"]+[)\]]", cell) for cell in cells)


def _is_comment(line: TableLine) -> bool:
    return str(line.cells[0]).startswith("# ") or line.filled == ["#"]


def _is_title(line: TableLine, below: TableLine, width: int) -> bool:
    cells = line.filled
    if len(cells) == 1:
        return width > 1 or (cells[0].count(" ") > 0 and is_header(below))
    set_apart = len(cells) < width or below.number > line.number + 1 or cells[0].endswith(":")
    return set_apart and any(_PROSE.search(cell) for cell in cells)

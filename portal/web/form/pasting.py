"""Cells pasted into the plan. They mean what they would in a file."""

import csv
import re
from contextlib import suppress

from clusters.text import unix_lines
from experiments.spec import attach
from experiments.spec.tables.cells import Notation, typed
from experiments.spec.tables.delimited import read_delimited
from experiments.spec.tables.layout import TableLine, find_header, is_header
from portal.web.form import cells, from_document, rows
from portal.web.form.rows import Values

MAX_CELLS = 3000  # which keeps a form within Django's limit on fields

_NUMBER = re.compile(r"[-+]?(\d[\d,]*|\d*\.\d+)(e[-+]?\d+)?", re.IGNORECASE)  # or 64,32
_OPTION_DASHES = re.compile(r"(?<![^\s,;|\"])--(?=\w)")


def paste(values: Values, text: str, top: int, left: int) -> None:
    """Row 0 has the columns' names, and column 0 the labels. Raises `ValueError`."""
    text = unix_lines(text).rstrip("\n")
    names, runs = rows.plan_table(values)
    is_new_column = top == 0 and left > 1 and bool(rows.filled_plan_rows(values))
    if not is_new_column and _has_header(text, names, is_in_header=top == 0):
        header, _, rest = text.partition("\n")
        header = re.sub(r"(?i)^label(?=[\t,;|])", "id", _OPTION_DASHES.sub("", header))
        from_document.fill(values, "plan", attach("pasted.csv", f"{header}\n{rest}".encode()))
        return
    block = _block(text)
    if top == 0 and any(map(_NUMBER.fullmatch, block[0])):
        top = 1  # a number names no column
    elif top == 0 and block[0][0].strip().lower() in ("id", "label"):
        left = 0
    grid = [["", *names], *([label, *texts] for label, texts in runs)]
    width = max(len(names) + 1, left + max(map(len, block)))
    if top == 1 and _covers_rows(grid, left, len(block[0])):
        del grid[1:]
    height = max(len(grid), top + len(block))
    if height * width > MAX_CELLS:
        raise ValueError("So large a plan needs a header, or must be loaded as a file")
    grid = [[*row, *[""] * width][:width] for row in [*grid, *[[]] * height][:height]]
    notation = Notation.of([it.strip() for line in block for it in line], "\t")
    for row, line in enumerate(block, top):
        for column, cell in enumerate(map(str.strip, line), left):
            grid[row][column] = _as_typed(cell, notation) if row and column else cell
    values.setlist("plan_column", grid[0][1:])
    values.setlist("plan_id", [row[0] for row in grid[1:]])
    values.setlist("plan_cell", [cell for row in grid[1:] for cell in row[1:]])


def _block(text: str) -> list[list[str]]:
    """Spreadsheets copy cells with tabs between them. Lines of a CSV file have other marks."""
    lines = text.split("\n")
    is_one_column = all(_NUMBER.fullmatch(it.strip()) or it.startswith(("[", "{")) for it in lines)
    for mark in "" if "\t" in text or is_one_column else ";,":
        if all(mark in line for line in lines):
            with suppress(csv.Error):
                return list(csv.reader(lines, delimiter=mark, skipinitialspace=True))
    return [line.split("\t") for line in lines]


def _has_header(text: str, names: list[str], *, is_in_header: bool) -> bool:
    try:
        lines, _ = read_delimited(text)
    except ValueError:
        return False
    first, *below = lines[max(find_header(lines), 0) :] or [TableLine(1, [])]
    if not below or not is_header(first):
        return False
    known = {"id", "label", *(rows.read_name(it).lower() for it in names)} - {""}
    if is_in_header or any(rows.read_name(it).lower() in known for it in first.filled):
        return True
    # Words alone could be a run, unless they stand above numbers or no column has a name.
    return not any(map(cells.trimmed, names)) or not any(map(is_header, below))


def _covers_rows(grid: list[list[str]], left: int, width: int) -> bool:
    """Whether it leaves no old value beside it, and so is a whole new plan."""
    return not any("".join(row[:left] + row[left + width :]).strip() for row in grid[1:])


def _as_typed(cell: str, notation: Notation) -> str:
    """One input cannot tell what a comma means, but the whole table can."""
    with suppress(ValueError):
        if "," in cell:
            return cells.write_value(typed(cell, notation))
    return cell

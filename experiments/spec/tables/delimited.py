"""Text with commas, semicolons, tabs or bars between its cells."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from clusters.text import LineError
from experiments.spec.tables.layout import TOP_LINES, TableLine, check_size, find_header, is_header

# On a tie the first wins: commas also occur inside numbers, and a lone column may hold those.
_DELIMITERS = ";\t|,"


def read_delimited(text: str) -> tuple[list[TableLine], str]:
    if declared := re.match(r'"?sep=([,;\t|])"? *(?=\n)', text, re.IGNORECASE):  # Excel's own hint
        text, delimiter = text[declared.end() :], declared[1]
    else:
        delimiter = max(
            _DELIMITERS, key=lambda candidate: _consistent_lines(text[: 2**20], candidate)
        )
    lines, cells = [], text.count(delimiter) + text.count("\n")
    check_size(0, cells)
    for line in _lines(text, delimiter):
        lines.append(line)
        check_size(len(lines), cells)
    return lines, delimiter


def _consistent_lines(text: str, delimiter: str) -> int:
    """How many of the top lines have as many cells as the header, if that has several."""
    top: list[TableLine] = []
    with suppress(LineError):
        top.extend(islice(_lines(text, delimiter), TOP_LINES))
    table = top[find_header(top) :]
    if not table or len(table[0].cells) < 2 or not is_header(table[0]):
        return 0
    return sum(len(line.cells) == len(table[0].cells) for line in table)


def _lines(text: str, delimiter: str) -> Iterator[TableLine]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    number = 1
    try:
        for row in reader:
            cells = [cell.strip().strip("\u200b\ufeff") for cell in row]
            if any(cells):
                yield TableLine(number, cells)
            number = reader.line_num + 1
    except csv.Error as error:
        cause = "a cell is too long" if "limit" in str(error) else "a quote is not closed"
        advice = 'A quoted cell ends at its closing quote, and writes an inner one as ""'
        raise LineError(number, f"{cause}. {advice}") from None

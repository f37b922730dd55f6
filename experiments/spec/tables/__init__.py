"""Reads CSV and xlsx tables, in the forms that spreadsheets save."""

from collections.abc import Callable

from clusters.text import LineError, decode, shown
from experiments.spec.tables.cells import Notation, typed
from experiments.spec.tables.delimited import read_delimited
from experiments.spec.tables.layout import records
from experiments.spec.values import Params

_OLD_EXCEL = b"\xd0\xcf\x11\xe0"


def is_workbook(content: bytes | str) -> bool:
    return isinstance(content, bytes) and content.startswith((b"PK\3\4", _OLD_EXCEL))


def read_table(content: bytes | str, is_text: Callable[[str], bool]) -> list[tuple[int, Params]]:
    """Each row's line, and its filled cells by column. `is_text` columns are left as written."""
    if isinstance(content, bytes) and is_workbook(content):
        from experiments.spec.tables.workbook import read_workbook  # loads openpyxl

        lines, delimiter = read_workbook(content), ""
    else:
        lines, delimiter = read_delimited(decode(content))
    rows = list(records(lines, delimiter))
    texts = {name for name in {name for _, row in rows for name in row} if is_text(name)}
    notation = Notation.of(
        {cell for _, row in rows for name, cell in row.items() if name not in texts}, delimiter
    )
    for line, row in rows:
        for name, cell in row.items():
            try:
                if isinstance(cell, str) and name not in texts:
                    row[name] = typed(cell, notation)
            except ValueError as error:
                raise LineError(line, f"{name} is {shown(cell)}, {error}") from None
    return rows

"""The sheet of an xlsx file that holds the table."""

import io
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime, time, timedelta
from typing import Any

import openpyxl

from clusters.text import LineError, shown
from experiments.spec.limits import MAX_FILE_BYTES
from experiments.spec.tables.layout import TableLine, check_size
from experiments.spec.units import write_duration

_MAX_UNPACKED = 2 * MAX_FILE_BYTES


def read_workbook(content: bytes) -> list[TableLine]:
    try:
        with warnings.catch_warnings(action="ignore"):  # of styles and extensions that it skips
            sheets = dict(_sheets(content)) if _is_small(content) else None
    except LineError:
        raise
    except Exception as error:  # openpyxl lets through whatever a damaged file causes
        raise ValueError(
            f"cannot be read as an xlsx workbook ({shown(str(error))}). Save it as .xlsx or CSV"
        ) from None
    if sheets is None:
        raise ValueError(f"the workbook unpacks to more than {_MAX_UNPACKED >> 20} MB")
    tables = {name: lines for name, lines in sheets.items() if len(lines) > 1}
    wide = {name: it for name, it in tables.items() if any(len(line.filled) > 1 for line in it)}
    named = {name: lines for name, lines in tables.items() if name.strip().lower() == "plan"}
    chosen = named or wide or tables
    if len(chosen) > 1:
        raise ValueError(
            f"has several sheets with tables ({', '.join(chosen)}). Name the one to use 'plan'"
        )
    return next(iter(chosen.values()), [])


def _is_small(content: bytes) -> bool:
    parts = zipfile.ZipFile(io.BytesIO(content)).infolist()
    plain = all(it.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for it in parts)
    return plain and sum(part.file_size for part in parts) <= _MAX_UNPACKED


def _sheets(content: bytes) -> Iterator[tuple[str, list[TableLine]]]:
    def opened(data_only: bool) -> Any:
        return closing(openpyxl.load_workbook(io.BytesIO(content), True, data_only=data_only))

    cells = 0
    with opened(data_only=False) as formulas, opened(data_only=True) as results:
        for sheet in [it for it in formulas.worksheets if it.sheet_state == "visible"]:
            lines: list[TableLine] = []
            for number, row in _rows(sheet, results[sheet.title]):
                cells += max(len(row), 1)
                try:
                    check_size(len(lines), cells)
                except ValueError as error:
                    raise LineError(number, f"the workbook {error}") from None
                if any(cell != "" for cell in row):
                    lines.append(TableLine(number, row))
            yield sheet.title, lines


def _rows(formulas: Any, results: Any) -> Iterator[tuple[int, list[object]]]:
    formulas.reset_dimensions()  # some programs state them wrongly
    results.reset_dimensions()
    for number, (written, saved) in enumerate(zip(formulas.rows, results.rows, strict=True), 1):
        for formula, result in zip(written, saved, strict=True):
            if formula.data_type == "f" and result.value is None and result.data_type == "n":
                cause = f"the formula in {formula.coordinate} has no saved result"
                raise LineError(number, f"{cause}. Open the file in a spreadsheet and save it")
        yield number, [_plain(cell.value) for cell in saved]


def _plain(value: object) -> object:
    if isinstance(value, timedelta):
        return write_duration(round(value.total_seconds()))
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if isinstance(value, float):
        # A spreadsheet shows 15 digits; beyond them is the noise of filling a series.
        return float(f"{value:.15g}") if len(f"{value:.15g}") < 12 else value
    return value if isinstance(value, int) else str(value or "").strip()

"""The value that a cell's text stands for. Where two readings differ, nothing is guessed."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from clusters.text import CURLY_QUOTES
from clusters.yaml_reader import read_json, scalar

# Spreadsheets write these in their user's language.
_BOOLEANS = dict.fromkeys(("TRUE", "WAHR", "VRAI", "VERDADERO", "VERDADEIRO", "VERO"), True)
_BOOLEANS |= dict.fromkeys(("FALSE", "FALSCH", "FAUX", "FALSO"), False)
_FORMULA_ERROR = re.compile(r"#(REF!|VALUE!|DIV/0!|NAME\?|NUM!|N/A|NULL!|#{2,})")
_WITH_POINT = re.compile(r"[-+]?\d*\.\d+([eE][-+]?\d+)?")
_WITH_COMMA = re.compile(r"[-+]?\d+,\d+([eE][-+]?\d+)?")
_CANNOT_BE_A_LIST = re.compile(r"[-+]?\d+,(0\d+|\d+[eE][-+]?\d+)")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,'\u2019\u00a0\u202f])\d{3}(?:\1\d{3})*([.,]\d+)?")
_ASCII = {0x2212: "-"} | {wide: chr(wide - 0xFEE0) for wide in range(0xFF0B, 0xFF1A)}  # full-width
_AS_TEXT = 'or put it in straight quotes (") if it is text'


@dataclass(frozen=True)
class Notation:
    """How the table writes decimals, judged by the numbers that leave no doubt."""

    points: bool
    commas: bool
    comma_is_free: bool  # it is not the delimiter, as in decimal-comma locales

    @classmethod
    def of(cls, cells: Collection[object], delimiter: str) -> Self:
        clear = [it for it in cells if isinstance(it, str) and not _GROUPED.fullmatch(it)]
        free = delimiter not in (",", "")
        comma = _WITH_COMMA if free else _CANNOT_BE_A_LIST
        return cls(any(map(_WITH_POINT.fullmatch, clear)), any(map(comma.fullmatch, clear)), free)


def typed(cell: str, notation: Notation) -> object:
    if cell in _BOOLEANS:
        return _BOOLEANS[cell]
    if cell.startswith(("[", "{", '"', '="')):  # the last is how exports protect text from Excel
        with suppress(ValueError, RecursionError):
            return read_json(cell.removeprefix("="))
    if cell.startswith(tuple(CURLY_QUOTES)):
        raise ValueError('in curly quotes. Remove them, or write straight ones (")')
    if _FORMULA_ERROR.fullmatch(cell):
        raise ValueError("a spreadsheet's error. Correct the formula")
    if re.fullmatch(r"[-+]?[\d.,]+\s?%", cell):
        raise ValueError(f"a percentage. Write it as a plain number, {_AS_TEXT}")
    if re.fullmatch(r"\(\d+(\.\d+)?\)|\d[\d.,]*-", cell):
        raise ValueError(f"a negative number as accounts write it. Put the minus first, {_AS_TEXT}")
    if re.fullmatch(r"[-+]?0[\dxo].*|~", cell):  # a code, whose zeros matter
        return cell
    value = scalar(_plain_number(cell.translate(_ASCII), notation))
    return cell if isinstance(value, str) else value


def _plain_number(text: str, notation: Notation) -> str:
    if grouped := _GROUPED.fullmatch(text):
        return _ungrouped(text, grouped[1], grouped[2], notation)
    if not _WITH_COMMA.fullmatch(text):
        return text
    if notation.commas and not notation.points:
        return text.replace(",", ".")
    if notation.points and not notation.commas:
        return text  # a list, such as the layers 64,32
    raise ValueError(
        f"which could be a number or a list. Write {text.replace(',', '.')} or [{text}], {_AS_TEXT}"
    )


def _ungrouped(text: str, mark: str, fraction: str | None, notation: Notation) -> str:
    """Text such as 1,000 or 1.234,5."""
    digits = text.replace(mark, "").replace(",", ".")
    if mark not in ".," or (mark == "." and fraction and fraction[0] == ","):
        return digits
    if text.count(mark) > 1 and f"{mark}000" not in text:
        return text  # a list or an address
    if text.count(mark) == 1 and not fraction:
        if mark == "." and not notation.commas and (notation.points or not notation.comma_is_free):
            return text
        if mark == "," and notation.commas and not notation.points:
            return text.replace(",", ".")
    raise ValueError(
        f"where {mark!r} could mark thousands or not. Write the number without grouping "
        f"({digits}), {_AS_TEXT}"
    )

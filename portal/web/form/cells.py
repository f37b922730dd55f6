"""Parse the text of a one-line input into a value, and format a value so that it parses back."""

import re
from typing import Any

from clusters.text import shown
from clusters.yaml_reader import read_yaml
from experiments.spec.tables.cells import Notation, typed
from experiments.spec.yaml_writer import flow, quoted

_STRAIGHT = str.maketrans("\u2018\u2019\u201a\u201c\u201d\u201e\u00ab\u00bb", "'''" + '"' * 5)
_UNKNOWN = Notation(points=False, commas=False, comma_is_free=False)
_DECIMAL_COMMAS = Notation(points=False, commas=True, comma_is_free=True)
_TOKEN = re.compile(r"""(?<!\w)(?:"(?:\\.|[^"\\])*"|'[^']*')|.""", re.DOTALL)


def trimmed(text: str) -> str:
    """Text copied from a web page can bring invisible characters along."""
    return re.sub("[\u200b\ufeff]", "", text).strip()


def straighten_quotes(text: str) -> str:
    """Replace curly quotes, unless the text has straight ones too: then they are content."""
    return text if re.search("[\"']", text) else text.translate(_STRAIGHT)


def read_word(text: str) -> str:
    text = trimmed(text)
    return text[1:-1] if re.fullmatch(r"""(["']).+\1""", text.translate(_STRAIGHT)) else text


def read_number(text: str) -> Any:
    """No list can be meant here, so a comma is decimal unless it could group thousands.

    Other text is returned unchanged, so that `experiments.spec` reports the error.
    """
    text = trimmed(text)
    if re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", text):
        whole, part = text.replace(",", ""), text.replace(",", ".")
        raise ValueError(f"{text} could be {whole} or {part}. Write one of those")
    if text.startswith("["):
        return read_value(text)
    return _typed(text, _DECIMAL_COMMAS if "," in text else _UNKNOWN)


def read_amount(text: str) -> str:
    """A number with a unit, such as 1,5 h."""
    return re.sub(r"^(\d+),(\d{1,2})(?![\d,])", r"\1.\2", " ".join(read_word(text).split()))


def read_value(text: str, notation: Notation = _UNKNOWN) -> Any:
    text = trimmed(text)
    if not straighten_quotes(text).startswith(("[", "{", '"', "'")):
        return _typed(text, notation)
    try:
        return read_yaml(straighten_quotes(text), lambda path: False)
    except ValueError:
        raise ValueError(
            f"{shown(text)} is not a whole list, mapping or quoted text. "
            "Close it, or put all of it in quotes if it is text"
        ) from None


def write_value(value: object) -> str:
    if not isinstance(value, str):
        return flow(value)
    try:
        is_plain = value.isprintable() and value and read_value(value) == value
    except ValueError:
        is_plain = False
    return value if is_plain else quoted(value)


def read_values(text: str) -> list[Any]:
    """Values separated by commas, or by semicolons where commas are decimal."""
    text = straighten_quotes(trimmed(text))
    if len(items := _split(text, ";")) > 1:
        return [read_value(it, _DECIMAL_COMMAS if "," in it else _UNKNOWN) for it in items if it]
    items = [it for it in _split(text, ",") if it]
    outside = re.sub(r"""\[[^][]*\]|"[^"]*"|'[^']*'""", "", text)
    if re.search(r"\d,0\d|^0,\d+e|^0,\d+,0,", outside) or (
        re.search(r"\d,\d", outside) and re.search(r"\d,? \d", outside)
    ):
        raise ValueError(
            "Some of these commas may be decimal. Write 0.5 with a point, "
            "and put a space after each comma between values"
        )
    values = [read_value(it) for it in items]
    if len(values) == 1 and isinstance(values[0], list):
        return values[0]
    if values == [text] and " " in text:
        raise ValueError("Put commas between the values, or quotes around one that has spaces")
    return values


def write_values(values: list[Any]) -> str:
    listed = flow(values)
    return listed if len(values) == 1 and isinstance(values[0], list) else listed[1:-1]


def _typed(text: str, notation: Notation) -> Any:
    try:
        return typed(text, notation)
    except ValueError as error:
        raise ValueError(f"This is {shown(text)}, {error}") from None


def _split(text: str, mark: str) -> list[str]:
    items: list[list[str]] = [[]]
    depth = 0
    for token in _TOKEN.findall(text):
        depth += (token in "[{") - (token in "]}")
        if token == mark and not depth:
            items.append([])
        else:
            items[-1].append(token)
    return ["".join(item).strip() for item in items]

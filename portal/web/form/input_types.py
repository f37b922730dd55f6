"""The kinds of input: how each reads its text into a value, and writes a value as text."""

import json
import re
import shlex
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from clusters.text import decode, unix_lines
from experiments.spec.fields import as_text, lines, module_names, words
from experiments.spec.yaml_writer import quoted
from portal.web.form import cells

_VARIABLE = re.compile(r"(?:export\s+)?([^\s=:]+)\s*(?:=|:(?=\s|$))(.*)")


@dataclass(frozen=True)
class InputType:
    read: Callable[[str], Any]
    write: Callable[[Any], str] = as_text
    lines: int = 1

    def text_for(self, value: object) -> str | None:
        """None for a value that the input would change."""
        try:
            is_scalar = not isinstance(value, dict | list)
            text = as_text(value) if is_scalar else self.write(value)
            read = self.read(text)
        except (ValueError, TypeError, AttributeError):
            return None
        if self.lines == 1 and not text.isprintable():
            return None
        if is_scalar:  # one text may stand for a list, which the input splits as the file would
            is_same = isinstance(read, list) or read == value or str(read) == text.strip()
            return text if is_same else None
        return text if read == value else None


def read_variables(text: str) -> dict[str, str]:
    """`NAME=value` lines. Quotes around a value are dropped, and nothing is expanded."""
    variables = {}
    for number, line in enumerate(map(str.strip, decode(text).split("\n")), 1):
        if not line or line.startswith("#"):
            continue
        if not (found := _VARIABLE.fullmatch(line)):
            raise ValueError(f"line {number}: write NAME=value")
        if found[1] in variables:
            raise ValueError(f"line {number}: {found[1]} is given twice")
        variables[found[1]] = _unquoted(found[2].strip())
    return variables


def write_variables(variables: Mapping[str, str]) -> str:
    def written(value: str) -> str:
        is_plain = value.isprintable() and _unquoted(value.strip()) == value
        return value if is_plain else quoted(value)

    return "\n".join(f"{name}={written(value)}" for name, value in variables.items())


def _unquoted(value: str) -> str:
    if value.startswith('"') and value.endswith('"'):
        with suppress(ValueError):
            return str(json.loads(value))
    is_quoted = re.fullmatch(r"""(["']).*\1""", cells.straighten_quotes(value[:1] + value[1:][-1:]))
    return value[1:-1] if is_quoted else value


def _flags(text: str) -> list[str]:
    try:
        return shlex.split(cells.straighten_quotes(text))
    except ValueError:
        raise ValueError("has a quote that is not closed, or ends in a backslash") from None


def _flag(text: str) -> bool | str:
    return {"true": True, "false": False}.get(text, text)


def _commas(text: str) -> list[str]:
    return [cells.read_word(part) for part in text.split(",") if part.strip()]


def _run_ids(text: str) -> str | list[int]:
    ids = words(text)
    return list(map(int, ids)) if all(it.isdecimal() for it in ids) else text.strip()


LINE = InputType(str.strip)
WORD = InputType(cells.read_word)
NUMBER = InputType(cells.read_number)
AMOUNT = InputType(cells.read_amount)
FLAG = InputType(_flag)
SCRIPT = InputType(lambda text: unix_lines(text).strip(), lines=3)
BATCH_SCRIPT = InputType(lambda text: unix_lines(text).strip(), lines=12)
WORDS = InputType(lambda text: list(map(cells.read_word, words(text))), " ".join)
COMMAS = InputType(_commas, ", ".join)
RUN_IDS = InputType(_run_ids, lambda ids: ", ".join(map(str, ids)))
MODULES = InputType(lambda text: list(map(cells.read_word, module_names(text))), " ".join)
FLAGS = InputType(_flags, shlex.join)
LINES = InputType(lambda text: [line.strip() for line in lines(text)], "\n".join, lines=2)
VARIABLES = InputType(read_variables, write_variables, lines=3)

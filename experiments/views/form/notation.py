"""The text areas that hold mappings, read and written so that nothing changes on the way."""

import json
import re
from collections.abc import Mapping
from typing import Any

from experiments.spec.markup import read_markup, scalar
from experiments.spec.text import decode

_WORD = re.compile(r"[A-Za-z_][\w./-]*", re.ASCII)
_VARIABLE = re.compile(r"(?:export\s+)?([^\s=:]+)\s*(?:=|:(?=\s|$))(.*)")


def read_params(text: str) -> Any:
    """YAML, in which `name=value` also serves."""
    return read_markup(re.sub(r"(?m)^([\w.-]+) *=", r"\1: ", decode(text)), lambda path: False)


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
        return value if is_plain else _quoted(value)

    return "\n".join(f"{name}={written(value)}" for name, value in variables.items())


def write_mapping(mapping: Mapping[str, Any]) -> str:
    """One key on a line. PyYAML's own writer follows YAML 1.1, which reads `1e-5` differently."""
    return "\n".join(f"{_flow(key)}: {_flow(value)}" for key, value in mapping.items())


def _flow(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_flow(key)}: {_flow(it)}" for key, it in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_flow, value))}]"
    if isinstance(value, str):
        return value if _WORD.fullmatch(value) and scalar(value) == value else _quoted(value)
    return json.dumps(value)


def _quoted(text: str) -> str:
    return "".join(
        it if it.isprintable() or ord(it) > 0xFFFF else f"\\u{ord(it):04x}"
        for it in json.dumps(text, ensure_ascii=False)
    )


def _unquoted(value: str) -> str:
    if len(value) < 2 or value[0] != value[-1] or value[0] not in "'\"":
        return value
    try:
        return str(json.loads(value))
    except ValueError:
        return value[1:-1]

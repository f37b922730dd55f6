"""Reads the JSON that CANDLE's genetic-algorithm workflow takes into the mapping form."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

from clusters.text import shown
from experiments.spec.spaces.definitions import finite_number, one_of, whole_number

# The keys that each type needs. Others, such as `sigma` and `comment`, have no meaning here.
_NEEDS = {
    "int": ["lower", "upper"],
    "float": ["lower", "upper"],
    "categorical": ["values"],
    "ordered": ["values"],
    "logical": [],
    "constant": ["value"],
}


def _logical(value: object) -> bool:
    word = str(value).lower() if isinstance(value, str | int) else ""
    if word not in ("true", "false", "1", "0"):
        raise ValueError(f"{shown(value)} is neither true nor false")
    return word in ("true", "1")


_ELEMENT_TYPES: dict[str, Callable[[Any], object]] = {
    "int": whole_number,
    "float": finite_number,
    "string": str,
    "logical": _logical,
}


def read_ga_entry(entry: object) -> tuple[str, dict[str, Any]]:
    if not isinstance(entry, Mapping) or not isinstance(entry.get("name"), str):
        raise ValueError('must be an object with a "name" and a "type"')
    name, kind = entry["name"], _word(entry, "type", _NEEDS)
    for key in _NEEDS[kind]:
        if key not in entry:
            raise ValueError(f'{shown(name)} has no "{key}"')
    if kind in ("int", "float"):
        return name, {"type": kind, "low": entry["lower"], "high": entry["upper"]}
    if kind in ("logical", "constant"):
        values = [True, False] if kind == "logical" else [entry["value"]]
        return name, {"type": "categorical", "values": values}
    return name, {"type": "categorical", "values": _values(entry), "ordered": kind == "ordered"}


def _word(entry: Mapping[str, Any], key: str, known: Collection[str]) -> str:
    try:
        return one_of(entry.get(key), known)
    except ValueError as error:
        raise ValueError(f"the {key} of {shown(entry['name'])} {error}") from None


def _values(entry: Mapping[str, Any]) -> object:
    values, element_type = entry["values"], entry.get("element_type")
    if element_type is None or not isinstance(values, list):
        return values
    convert = _ELEMENT_TYPES[_word(entry, "element_type", _ELEMENT_TYPES)]
    return [v if v is None or isinstance(v, list | dict) else convert(v) for v in values]

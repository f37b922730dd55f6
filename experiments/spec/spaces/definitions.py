"""Checks and normalises one parameter of the mapping form."""

import math
from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from clusters.text import UNSTORABLE, nearest, shown, unstorable

MAX_COORDINATES = 500
_MAX_VALUES_SIZE = 200_000  # items and characters; YAML aliases can multiply a short text
_KEYS = {
    "float": ["low", "high", "log", "step"],
    "int": ["low", "high", "log", "step"],
    "categorical": ["values", "ordered"],
}
_COMMON_KEYS = ["type", "len", "trafo", "requires"]
_OTHER_TOOLS_KEYS = {"lower": "low", "min": "low", "upper": "high", "max": "high"}
_OTHER_TOOLS_KEYS |= {"choices": "values", "options": "values", "value": "values"}


@dataclass(frozen=True)
class Entry:
    """A parameter from a file, not checked yet."""

    name: str
    place: str  # such as "line 7"
    definition: dict[str, Any]


class DefinitionError(ValueError):
    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.key = key


def is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def identity(value: Any) -> Hashable:
    """Equal for equal values: 1 is 1.0, but is not true."""
    if type(value) in (str, int, float) or value is None:
        return value  # type: ignore[no-any-return]
    if hasattr(value, "tolist"):  # numpy's scalars and arrays
        return identity(value.tolist())
    if isinstance(value, list | tuple):
        return ("list", *map(identity, value))
    if isinstance(value, Mapping):
        return frozenset((key, identity(item)) for key, item in value.items())
    return ("other", repr(value))


def finite_number(value: Any) -> float:
    """Text is accepted because YAML 1.1 libraries, which clients use, read 1e-5 as text."""
    try:
        number = float(value) if is_number(value) or isinstance(value, str) else math.nan
    except (ValueError, OverflowError):
        number = math.nan
    if not math.isfinite(number):
        raise ValueError(f"{shown(value)} is not a finite number")
    if abs(number) > 1e300:
        raise ValueError(f"{shown(value)} is too large; numbers must be within 1e300 of zero")
    return number


def whole_number(value: Any) -> int:
    number = finite_number(value)
    if not number.is_integer():
        raise ValueError(f"{shown(value)} is not a whole number")
    if abs(number) >= 2**53:
        raise ValueError(f"{shown(value)} is too large; whole numbers must be below 2^53")
    return int(number)


def one_of(value: object, known: Collection[str]) -> str:
    if isinstance(value, str) and (word := value.strip().lower()) in known:
        return word
    found = "is missing" if value is None else f"is {shown(value)}"
    raise ValueError(f"{found}, but must be one of {', '.join(known)}")


def read_definition(value: object) -> dict[str, Any]:
    if isinstance(value, list | tuple):
        value = {"type": "categorical", "values": value}
    if not isinstance(value, Mapping):
        example = "{type: int, low: 1, high: 8}"
        raise DefinitionError("", f"write a list of values, or a mapping such as {example}")
    given = {key: item for key, item in value.items() if item is not None}
    try:
        kind = one_of(given.get("type"), _KEYS)
    except ValueError as error:
        raise DefinitionError("type", str(error)) from None
    _refuse_unknown_keys(given, kind)
    definition: dict[str, Any] = {"type": kind}
    if "len" in given:
        definition["len"] = _read(given, "len", _length)
    if kind == "categorical":
        definition |= _choices(given)
    else:
        definition |= _range(given, kind, definition.get("len"))
    return definition | {k: _read(given, k, _formula) for k in ("trafo", "requires") if k in given}


def _refuse_unknown_keys(given: Mapping[Any, Any], kind: str) -> None:
    known = _KEYS[kind] + _COMMON_KEYS
    for key in given:
        if key not in known:
            word = key[:40] if isinstance(key, str) and key.isprintable() else shown(key)
            close = nearest(_OTHER_TOOLS_KEYS.get(word, word), known)
            advice = f"did you mean {close}?" if close else f"it has {', '.join(known)}"
            raise DefinitionError(word, f"type {kind} has no such key; {advice}")


def _read(given: Mapping[str, Any], key: str, reader: Callable[[Any], Any]) -> Any:
    if key not in given:
        raise DefinitionError(key, f"is required for type {given['type']}")
    try:
        return reader(given[key])
    except ValueError as error:
        raise DefinitionError(key, str(error)) from None


def _length(value: object) -> int:
    if not 1 <= (length := whole_number(value)) <= MAX_COORDINATES:
        raise ValueError(f"must be between 1 and {MAX_COORDINATES}")
    return length


def _flag(value: object) -> bool:
    if not isinstance(value, bool):
        raise ValueError("must be true or false")
    return value


def _formula(value: object) -> str:
    if not isinstance(value, str):
        raise ValueError("must be an R expression, as text")
    return _storable(value).strip()


def _storable(text: str) -> str:
    if found := UNSTORABLE.search(text):
        raise ValueError(unstorable(found[0]))
    return str(text)


def _range(given: Mapping[str, Any], kind: str, length: int | None) -> dict[str, Any]:
    number = whole_number if kind == "int" else finite_number

    def bounds(value: object) -> list[float]:
        if length is None or not isinstance(value, list | tuple):
            return [number(value)] * (length or 1)
        if len(value) != length:
            raise ValueError(f"has {len(value)} numbers, but len is {length}")
        return [number(item) for item in value]

    lows, highs = _read(given, "low", bounds), _read(given, "high", bounds)
    for low, high in zip(lows, highs, strict=True):
        if low > high:
            raise DefinitionError("", f"the lower bound, {low}, is above the upper, {high}")
    result = {"low": lows, "high": highs} if length else {"low": lows[0], "high": highs[0]}
    if "log" in given and _read(given, "log", _flag):
        if min(lows) <= 0:
            raise DefinitionError("low", "must be above 0 on a log scale")
        result["log"] = True
    if "step" in given:
        step = result["step"] = _read(given, "step", number)
        if "log" in result:
            raise DefinitionError("step", "cannot be used with log; list the values instead")
        if step <= 0 or (kind == "float" and step < 1e-12 * max(map(abs, lows + highs))):
            raise DefinitionError("step", "must be above 0, and not vanish beside the bounds")
    return result


def _choices(given: Mapping[str, Any]) -> dict[str, Any]:
    values = _read(given, "values", _values)
    ordered = "ordered" in given and _read(given, "ordered", _flag)
    # Numbers have an order of their own.
    if ordered and not all(map(is_number, values)):
        return {"values": values, "ordered": True}
    return {"values": values}


def _values(value: object) -> list[Any]:
    if not isinstance(value, list | tuple) or not value:
        raise ValueError("must be a list of at least one value")
    room = _MAX_VALUES_SIZE

    def plain(item: Any, depth: int) -> Any:
        nonlocal room
        room -= 1 + (len(item) if isinstance(item, str) else 0)
        if room < 0 or depth > 8:
            raise ValueError("is too large or too deeply nested")
        if item is None or isinstance(item, bool):
            return item
        if isinstance(item, str):
            return _storable(item)
        if is_number(item):
            number = finite_number(item)
            return int(item) if isinstance(item, Integral) else number
        if isinstance(item, list | tuple):
            return [plain(inner, depth + 1) for inner in item]
        if isinstance(item, Mapping) and all(isinstance(key, str) for key in item):
            return {plain(key, depth): plain(inner, depth + 1) for key, inner in item.items()}
        raise ValueError(f"holds a {type(item).__name__}, which JSON cannot; put it in quotes")

    values: list[Any] = plain(value, 0)
    seen = set()
    for item in values:
        if identity(item) in seen:
            raise ValueError(f"lists {shown(item)} twice")
        seen.add(identity(item))
    return values

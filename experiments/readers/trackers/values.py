"""Numbers, steps, times and settings, from the values that trackers record."""

import json
import math
import re
from collections.abc import Iterator
from typing import Any

import orjson

from experiments.readers.collector import LATEST_TIME, MAX_STEP, clean_name

MAX_DEPTH = 8
MAX_SETTINGS = 1000  # of one reading
MAX_SETTING_LENGTH = 1000

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def parse_json(text: str | bytes) -> Any:
    """None if it is not JSON."""
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        try:  # Python writes NaN and Infinity bare, which only its own parser accepts.
            return json.loads(text)
        except (ValueError, RecursionError):
            return None


def as_number(value: object) -> float | None:
    if type(value) is float:
        return value
    return float(str(value)) if type(value) is int else None  # a huge int is infinite


def as_step(value: object) -> int | None:
    if type(value) is float and value.is_integer():
        value = int(value)
    return value if type(value) is int and 0 <= value <= MAX_STEP else None


def as_time(seconds: float | None, now: float) -> float:
    return seconds if seconds is not None and 0 <= seconds < LATEST_TIME else now


def flattened(
    name: str, value: object, separator: str, depth: int = MAX_DEPTH
) -> Iterator[tuple[str, Any]]:
    if not (isinstance(value, dict) and value and depth):
        yield name, value
        return
    for inner, item in value.items():
        yield from flattened(f"{name}{separator}{inner}", item, separator, depth - 1)


def add_setting(settings: dict[str, Any], name: str, value: object) -> None:
    """Adds it with nested names joined by dots, as values that any database's JSON can hold."""
    for path, leaf in flattened(name, value, "."):
        if (key := clean_name(path)) in settings or len(settings) < MAX_SETTINGS:
            settings[key] = _storable(leaf)


def _storable(value: object) -> object:
    if value is None or (isinstance(value, int) and abs(value) <= MAX_STEP):
        return value
    if isinstance(value, float) and math.isfinite(value):
        return value
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    if len(text) > MAX_SETTING_LENGTH:
        text = text[: MAX_SETTING_LENGTH - 1] + "\u2026"
    return _UNSTORABLE.sub("\ufffd", text)

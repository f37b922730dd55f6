"""The parameters that vary between runs, as numbers or categories for a chart's axis."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from experiments.spec.spaces.definitions import is_number

MAX_CATEGORIES = 20
OTHERS = "(others)"
LOG_SPAN = 100  # values with no declared scale get a log axis if they span this factor

Space = Mapping[str, Mapping[str, Any]]


@dataclass(frozen=True)
class ParameterColumn:
    name: str
    scale: str  # linear, log or category
    categories: list[str]
    values: list[float | None]  # for each run: the number, or a place in `categories`


def varying(rows: Sequence[Mapping[str, Any]], space: Space) -> Iterator[ParameterColumn]:
    flat = [_flattened(row, space) for row in rows]
    for name, parent in dict.fromkeys(key for row in flat for key in row):
        given = {at: row[name, parent] for at, row in enumerate(flat) if (name, parent) in row}
        categories: list[str] = []
        if all(is_number(value) and abs(value) <= 1e300 for value in given.values()):
            numbers = {at: float(value) for at, value in given.items()}
            scale = _scale(list(numbers.values()), space.get(parent, {}))
        else:
            scale, (categories, numbers) = "category", _categories(given)
        if len(set(numbers.values())) > 1:
            yield ParameterColumn(
                name, scale, categories, [numbers.get(at) for at in range(len(rows))]
            )


def format_value(value: object) -> str:
    return value if isinstance(value, str) and value else json.dumps(value, ensure_ascii=False)


def _flattened(row: Mapping[str, Any], space: Space) -> dict[tuple[str, str], Any]:
    """Keyed by (column, parameter). Each item of a searched vector gets its own column."""
    flat = {}
    for name, value in row.items():
        if isinstance(value, list) and "len" in space.get(name, {}):
            flat.update({(f"{name}[{at}]", name): item for at, item in enumerate(value)})
        else:
            flat[name, name] = value
    return flat


def _scale(numbers: Sequence[float], definition: Mapping[str, Any]) -> str:
    if min(numbers) <= 0:
        return "linear"
    if definition.get("type") in ("int", "float") and "trafo" not in definition:
        return "log" if definition.get("log") else "linear"
    return "log" if max(numbers) >= LOG_SPAN * min(numbers) else "linear"


def _categories(given: Mapping[int, object]) -> tuple[list[str], dict[int, float]]:
    texts = {at: format_value(value) for at, value in given.items()}
    uses = Counter(texts.values())
    names = sorted(name for name, _ in uses.most_common(MAX_CATEGORIES))
    places = {name: float(place) for place, name in enumerate(names)}
    numbers = {at: places.get(text, float(len(names))) for at, text in texts.items()}
    return [*names, OTHERS] if len(uses) > len(names) else names, numbers

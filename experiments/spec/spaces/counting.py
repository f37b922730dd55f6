"""Counts the distinct points of a space without listing them."""

import math
from collections.abc import Hashable, Sequence
from typing import Any

from experiments.spec.limits import MAX_RUNS
from experiments.spec.spaces.definitions import identity
from experiments.spec.spaces.parameters import Parameter

_MAX_WORK = 3_000_000  # characters of conditions looked at, and values carried along

# The values that later conditions look at, and how many partial points share them.
_Branch = tuple[dict[str, Any], int]


def count_points(parameters: Sequence[Parameter]) -> int | None:
    """Exact, unless the conditions have too many cases to follow: then an upper bound."""
    branches: list[_Branch] = [({}, 1)]
    work = 0
    for index, parameter in enumerate(parameters):
        needed = {name for later in parameters[index + 1 :] for name in later.parents}
        work += len(branches) * (
            len(needed) + (parameter.condition.length if parameter.condition else 1)
        )
        if work > _MAX_WORK:
            return _upper_bound(parameters)
        active = [parameter.is_active(searched) for searched, _ in branches]
        if any(active) and parameter.size is None:
            return None
        if parameter.name in needed and sum(active) * (parameter.size or 1) > MAX_RUNS:
            return _upper_bound(parameters)
        branches = _extend(branches, active, parameter, needed)
    return sum(count for _, count in branches)


def _extend(
    branches: list[_Branch], active: list[bool], parameter: Parameter, needed: set[str]
) -> list[_Branch]:
    merged: dict[Hashable, _Branch] = {}
    for (searched, count), is_active in zip(branches, active, strict=True):
        kept = {name: value for name, value in searched.items() if name in needed}
        if is_active and parameter.name in needed:
            grown = [(kept | {parameter.name: item}, count) for item, _ in parameter.levels()]
        else:
            grown = [(kept, count * (parameter.size or 1) if is_active else count)]
        for values, points in grown:
            key = identity(values)
            merged[key] = (values, points + merged.get(key, (values, 0))[1])
    return list(merged.values())


def _upper_bound(parameters: Sequence[Parameter]) -> int | None:
    return math.prod(parameter.size or 0 for parameter in parameters) or None

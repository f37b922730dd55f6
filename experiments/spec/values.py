"""Parameters: JSON that every database, file and shell can carry."""

import math
from collections.abc import Iterator
from typing import Any

from clusters.text import UNSTORABLE, shown, unstorable
from experiments.spec.errors import Problem
from experiments.spec.limits import MAX_DEPTH, MAX_NAME, MAX_PARAMETERS, MAX_TEXT, MAX_VALUES

Params = dict[str, Any]


def dotted(*parts: object) -> str:
    path = ".".join(str(part) for part in parts if part != "")
    return UNSTORABLE.sub("\ufffd", path)


def faults(value: object, *, longest: int = MAX_TEXT) -> Iterator[Problem]:
    """The reasons why `value` is not plain JSON within the size limits."""
    pending: list[tuple[tuple[object, ...], object]] = [((), value)]
    seen = 0
    while pending:
        path, item = pending.pop()
        if isinstance(item, dict | list):
            seen += len(item)
            if len(path) >= MAX_DEPTH or seen > MAX_VALUES:
                excess = f"{MAX_VALUES:,} values" if seen > MAX_VALUES else f"{MAX_DEPTH} levels"
                yield Problem(dotted(*path[:2]), f"has more than {excess}")
                return
            pairs = list(item.items() if isinstance(item, dict) else enumerate(item))
            pending.extend(((*path, key), inner) for key, inner in reversed(pairs))
            for key in item if isinstance(item, dict) else ():
                if cause := _fault(key, MAX_TEXT) if isinstance(key, str) else "is not text":
                    yield Problem(dotted(*path), f"the key {shown(key)} {cause}")
        elif cause := _fault(item, longest):
            yield Problem(dotted(*path), cause)


def read_params(value: object) -> Params:
    if not isinstance(value, dict):
        raise ValueError(f"expected names with values, such as {{lr: 0.01}}, not {shown(value)}")
    if len(value) > MAX_PARAMETERS:
        raise ValueError(f"has more than {MAX_PARAMETERS:,} parameters")
    for problem in faults(value):
        raise ValueError(str(problem))
    params = {}
    for written, item in value.items():
        name = written.strip()
        if not name or len(name) > MAX_NAME or not name.isprintable():
            raise ValueError(
                f"{shown(written)} cannot name a parameter: use 1 to {MAX_NAME} visible characters"
            )
        if name in params:
            raise ValueError(f"{shown(name)} is given twice")
        params[name] = item
    return params


def _fault(item: object, longest: int) -> str | None:
    if isinstance(item, str):
        if len(item) > longest:
            return f"is longer than {longest:,} characters"
        return unstorable(found[0]) if (found := UNSTORABLE.search(item)) else None
    if isinstance(item, float):
        return (
            None if math.isfinite(item) else "is not a finite number. Quote it to pass it as text"
        )
    if isinstance(item, int):
        return (
            None if -(2**63) <= item < 2**64 else "is beyond 64 bits. Quote it to pass it as text"
        )
    return None if item is None else f"is of type {type(item).__name__}, which JSON cannot hold"

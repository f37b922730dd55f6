"""Reading the usual JSON lines by column, many at a time.

A training loop writes the same keys on every line: a step, and numbers. Any other lines are left
for `lines.py` to read one by one.
"""

from collections.abc import Sequence
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import orjson
from numpy.typing import NDArray

from experiments.readers.collector import LATEST_TIME, MAX_STEP, clean_name
from experiments.readers.points import MAX_LINE_BYTES

MAX_EPOCH = 2**31 - 1

_FEWEST = 32  # lines for which columns pay
_OTHER_COUNTERS = frozenset({"node", "iteration", "round"})


class Table(NamedTuple):
    steps: NDArray[np.int64]
    times: list[float]  # empty if the lines have none, as is `epochs`
    epochs: list[int]
    values: dict[str, NDArray[np.float64]]


def parse(lines: Sequence[str]) -> Table | None:
    columns = _columns(lines)
    if not columns or "step" not in columns or not _OTHER_COUNTERS.isdisjoint(columns):
        return None
    steps, times, epochs = (columns.pop(name, []) for name in ("step", "time", "epoch"))
    is_usual = (
        _are_within(steps, int, MAX_STEP + 1)
        and _are_within(times, float, LATEST_TIME)
        and _are_within(epochs, int, MAX_EPOCH + 1)
        and all(clean_name(name) == name for name in columns)
        and all(set(map(type, column)) <= {float, int} for column in columns.values())
    )
    if not is_usual:
        return None
    values = {name: np.fromiter(column, np.float64) for name, column in columns.items()}
    return Table(np.fromiter(steps, np.int64), times, epochs, values)


def _columns(lines: Sequence[str]) -> dict[str, list[Any]] | None:
    if len(lines) < _FEWEST or max(map(len, lines)) > MAX_LINE_BYTES:
        return None
    try:
        records = list(map(orjson.loads, lines))
        if set(map(type, records)) != {dict} or len(set(map(len, records))) > 1:
            return None
        return {name: list(map(itemgetter(name), records)) for name in records[0]}
    except (orjson.JSONDecodeError, KeyError):
        return None


def _are_within(column: list[Any], kind: type, limit: float) -> bool:
    return not column or (
        set(map(type, column)) == {kind} and min(column) >= 0 and max(column) < limit
    )

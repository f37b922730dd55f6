"""What every reader does with its findings: tidy tags, cap their number and warn once."""

import re
import zlib
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from experiments.readers.points import MAX_TAG_LENGTH, MAX_TAGS, POINT, Key, Points, joined

MAX_STEP = 2**63 - 1
LATEST_TIME = 1e11  # the year 5138: anything later is not a time in seconds

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f\ud800-\udfff]")


def clean_name(name: str) -> str:
    """Make a tag or a node's name fit to store. Long names that differ stay different."""
    name = _UNPRINTABLE.sub("\ufffd", name) or "unnamed"
    if len(name) <= MAX_TAG_LENGTH:
        return name
    return f"{name[: MAX_TAG_LENGTH - 9]}~{zlib.crc32(name.encode()):08x}"


# Of a tag: 0, or 1 if it may be the objective's metric, or 2 if it is likely to be.
Priority = Callable[[str], int]


def no_priority(_tag: str) -> int:
    return 0


def has_room(count: int, tag: str, priority: Priority) -> bool:
    """Whether a tag is kept after `count` others. Each priority has MAX_TAGS more places."""
    return count < MAX_TAGS or (count < 3 * MAX_TAGS and count // MAX_TAGS <= priority(tag))


class Collector:
    """The curves of one file. Those for which there is room are kept, across calls."""

    def __init__(self, state: Mapping[str, Any], priority: Priority = no_priority) -> None:
        self.priority = priority
        self._rows: dict[Key, list[float]] = {Key(*key): [] for key in state.get("keys", ())}
        self._earlier: dict[Key, list[Points]] = {}
        self._warned: list[str] = list(state.get("warned", ()))
        self.warnings: tuple[str, ...] = ()

    def warn(self, kind: str, text: str) -> None:
        """Report the file's first trouble of this kind, and no later one."""
        if kind not in self._warned:
            self._warned.append(kind)
            self.warnings += (text,)

    def rows(self, key: Key) -> list[float] | None:
        """The curve's flat list of step, time, value, step, ..., or None if there is no room."""
        rows = self._rows.get(key)
        if rows is None:
            if has_room(len(self._rows), key.tag, self.priority):
                rows = self._rows[key] = []
            elif "tags" not in self._warned:
                self.warn(
                    "tags",
                    f'A file may hold {MAX_TAGS} curves: "{key.tag}" and later ones are left out.',
                )
        return rows

    def extend(self, key: Key, points: Points) -> None:
        """Add many points at once, after the curve's rows so far."""
        if (rows := self.rows(key)) is not None:
            self._earlier.setdefault(key, []).extend([_as_points(rows), points])
            rows.clear()

    def points(self) -> dict[Key, Points]:
        return {
            key: joined([*self._earlier.get(key, ()), _as_points(rows)])
            for key, rows in self._rows.items()
            if rows or key in self._earlier
        }

    def state(self) -> dict[str, Any]:
        return {"keys": [list(key) for key in self._rows], "warned": self._warned}


def _as_points(rows: list[float]) -> Points:
    points = np.empty(len(rows) // 3, POINT)
    points["step"], points["time"], points["value"] = rows[::3], rows[1::3], rows[2::3]
    return points

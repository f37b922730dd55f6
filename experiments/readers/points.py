"""Points in memory, and what a reader makes of a stretch of a growing file."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

POINT = np.dtype([("step", "<i8"), ("time", "<f8"), ("value", "<f8")])
Points = NDArray[np.void]  # of POINT, in the order written

MAX_TAGS = 2000  # series of one run
MAX_TAG_LENGTH = 200
MAX_LINE_BYTES = 2**16


class Key(NamedTuple):
    """Which curve of a file some points belong to."""

    tag: str
    node: str | None = None  # a federated node that a metrics line names
    rank: int | None = None  # the rank that a launcher's prefix names


@dataclass(frozen=True)
class Reading:
    """The next read starts `consumed` bytes further on, and is given `state` again."""

    consumed: int
    state: dict[str, Any]  # JSON of bounded size, without NUL or non-finite numbers
    points: dict[Key, Points] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    records: bytes = b""  # event files: the non-scalar records, framed as in an event file
    result: float | None = None  # logs: the last `result:` line so far
    counted: frozenset[Key] = frozenset()  # curves whose steps only count the file's points
    # A tracker's configuration, flat. It is merged into that of earlier readings.
    settings: dict[str, Any] = field(default_factory=dict)


def joined(parts: Iterable[Points]) -> Points:
    """One after another. numpy's own `concatenate` copies records a field at a time."""
    octets = (np.ascontiguousarray(part).view(np.uint8).data for part in parts)
    return np.frombuffer(bytearray().join(octets), POINT)


def ordered(points: Points, low: int | None = None, high: int | None = None) -> Points:
    """In order of step, and else as written, from `low` to `high` inclusive."""
    steps = points["step"]
    if (steps[1:] < steps[:-1]).any():
        points = points.take(steps.argsort(kind="stable"))
    start = None if low is None else points["step"].searchsorted(low, "left")
    stop = None if high is None else points["step"].searchsorted(high, "right")
    return points[start:stop]

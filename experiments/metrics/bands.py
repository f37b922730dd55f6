"""The mean and spread of several curves whose points need not line up.

The mean is taken only where every curve has values. So nothing is extrapolated, and it does not
jump where one of them begins or ends.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[Any]


class XY(NamedTuple):
    x: Numbers  # ascending
    y: Numbers


class Band(NamedTuple):
    x: Numbers
    mean: Numbers
    std: Numbers  # the sample's


def band(curves: Sequence[XY]) -> Band | None:
    """At each x of any of them, with a straight line between a curve's own points.

    None unless there are two or more, and they have finite values in a common range.
    """
    finite = [_finite_range(it) for it in curves]
    if len(finite) < 2 or not all(len(it.x) for it in finite):
        return None
    low, high = max(it.x[0] for it in finite), min(it.x[-1] for it in finite)
    if low > high:
        return None
    x = np.unique(np.concatenate([it.x[(it.x >= low) & (it.x <= high)] for it in finite]))
    # With many curves that never line up, the longest one's number of points is detail enough.
    if len(x) > (most := max(2000, *(len(it.x) for it in finite))):
        x = x[np.linspace(0, len(x) - 1, most).round().astype(int)]
    values = np.array([np.interp(x, *it) for it in finite])
    with np.errstate(all="ignore"):
        return Band(x, values.mean(axis=0), values.std(axis=0, ddof=1))


def outside(curve: XY, found: Band | None) -> list[XY]:
    """The parts before and after the band, each with the nearest point in it."""
    if found is None:
        return [curve]
    start = int(curve.x.searchsorted(found.x[0], "left"))
    end = int(curve.x.searchsorted(found.x[-1], "right"))
    parts = [slice(start + 1)] if start else []
    parts += [slice(end - 1, None)] if end < len(curve.x) else []
    if len(parts) == 2 and end - 1 <= start:  # the band lies between two of its points
        return [curve]
    return [XY(curve.x[part], curve.y[part]) for part in parts]


def _finite_range(curve: XY) -> XY:
    """From its first finite value to its last. Values at the same x are averaged."""
    places = np.flatnonzero(np.isfinite(curve.y))
    part = slice(places[0], places[-1] + 1) if len(places) else slice(0)
    x, index, counts = np.unique(curve.x[part], return_inverse=True, return_counts=True)
    return XY(x, np.bincount(index, curve.y[part], len(x)) / counts)

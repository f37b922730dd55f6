"""Which printed points are the rounded values of written ones."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from experiments.metrics.points import Points

Mask = NDArray[np.bool_]
Values = NDArray[np.float64]

AGREEMENT = 0.9  # of the points that an alignment pairs
FLOAT32_DIGITS = 7
NEARBY = 256


def repeated(printed: Points, written: Points) -> Mask:
    """True for each printed point that `written` holds. Both are in order of step."""
    shown, exact = printed["value"], written["value"]
    with np.errstate(all="ignore"):
        slack = _rounding(shown)
        best = np.zeros(len(shown), bool)
        for paired, partners in _alignments(printed["step"], written["step"]):
            same = paired & _close(shown, exact[partners], slack)
            if same.sum() > best.sum() and same.sum() >= AGREEMENT * paired.sum():
                best = same
        if best.all():
            return best
        count = _in_order(shown, exact, slack)
        # A dense curve passes close to almost any value, also to ones that are surely different.
        if count > best.sum() and 2 * _in_order(shown + 8 * slack, exact, slack) < count:
            return np.arange(len(shown)) < count
    return best


def _alignments(
    printed: NDArray[np.int64], written: NDArray[np.int64]
) -> Iterator[tuple[Mask, NDArray[np.intp]]]:
    """By step, where one side may count from 0 and the other from 1; then by position."""
    last = len(written) - 1
    for shift in (0, -1, 1):
        partners = written.searchsorted(printed + shift).clip(max=last)
        yield written[partners] == printed + shift, partners
    positions = np.arange(len(printed))
    yield positions <= last, positions.clip(max=last)


def _in_order(shown: Values, exact: Values, slack: Values) -> int:
    """How many of the first printed values come up in the same order among the written."""
    start = 0
    for count, (value, room) in enumerate(zip(shown, slack, strict=True)):
        for stop in (start + NEARBY, None):
            if len(found := np.flatnonzero(_close(value, exact[start:stop], room))):
                start += int(found[0]) + 1
                break
        else:
            return count
    return len(shown)


def _close(shown: Values, exact: Values, slack: Values) -> Mask:
    both_nan = np.isnan(shown) & np.isnan(exact)
    return np.asarray((np.abs(shown - exact) <= slack) | (shown == exact) | both_nan)


def _rounding(shown: Values) -> Values:
    """How far each value may be from what was printed as it."""
    size = np.where(np.isfinite(shown) & (shown != 0), np.abs(shown), 1.0)
    exponent = np.floor(np.log10(size))
    mantissa = size / 10**exponent
    digits = 1 + sum(
        (np.abs(mantissa.round(places) - mantissa) > 1e-12 for places in range(FLOAT32_DIGITS)),
        np.zeros(len(shown)),
    )
    decimals = digits - 1 - exponent
    # Among values like 0.125, a 0.5 has lost its zeros. Few formats drop below three decimals.
    usual = np.minimum(min(decimals.max(), 3), digits.max() - 1 - exponent)
    return np.asarray(0.505 * 10 ** -np.maximum(decimals, usual) + size * 10.0**-FLOAT32_DIGITS)

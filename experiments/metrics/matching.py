"""Which printed points are the rounded values of written ones."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from experiments.readers.points import Points

Mask = NDArray[np.bool_]
Values = NDArray[np.float64]

AGREEMENT = 0.9  # of the points that an alignment pairs
FEWEST_IN_ORDER = 5  # a running mean starts with the same value as what it averages
# A dense curve passes close to almost any value. So a match that ignores steps counts only if
# values moved by so many rounding errors do not match as well.
CONTROL_SHIFT = 8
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
        is_better = count > best.sum() and count >= min(len(shown), FEWEST_IN_ORDER)
        if is_better and 2 * _in_order(shown + CONTROL_SHIFT * slack, exact, slack) < count:
            return np.arange(len(shown)) < count
    return best


def pooled(printed: Points, written: Sequence[Points]) -> Mask:
    """As `repeated`, for a log that mixes several curves, as of federated nodes."""
    shown, exact = printed["value"], np.sort(np.concatenate([one["value"] for one in written]))
    with np.errstate(all="ignore"):
        slack = _rounding(shown)
        found, controls = (
            _close(
                values, exact[exact.searchsorted(values - slack).clip(max=len(exact) - 1)], slack
            )
            for values in (shown, shown + CONTROL_SHIFT * slack)
        )
    return np.asarray(found & (found.mean() >= AGREEMENT and 2 * controls.sum() < found.sum()))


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

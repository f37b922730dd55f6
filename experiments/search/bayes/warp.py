"""A monotone map of the objective's values, under which a Gaussian process fits them better."""

from dataclasses import dataclass

import numpy as np

from experiments.search.bayes.kernel import Geometry
from experiments.search.cube import Array

_CLIFF = 10  # a gap this many times the whole range below it
_CLOSE = 0.15  # as a share of the cube's diagonal
_HALF_WAY = 3  # typical gaps above the best value, at which `SaturatingTransform` gives one half


@dataclass(frozen=True)
class TransformedValues:
    values: Array  # standardised
    slopes: Array  # of the values, one column for each of the two settings
    log_stretch: Array  # of the map's derivative at each value, with their range as the unit
    log_jacobian_slopes: Array  # of their sum


class OutputTransform:
    """log(u + a) - log(1 - u + b), for values u scaled from 0 to 1.

    A small `a` is a logarithm, which suits losses that blow up. A small `b` does the opposite,
    which suits a plateau with narrow minima. With both large it is a straight line.
    """

    def __init__(self, values: Array) -> None:
        low, high = values.min(), values.max()
        above, below = (values - low) / (high - low), (high - values) / (high - low)
        self._gaps = np.column_stack([above, below])
        # The offsets are in units of a typical gap, so one prior serves for every objective.
        typical = [np.quantile(gaps[gaps > 0], 0.5) for gaps in (above, below)]
        self._units = np.maximum(typical, 1e-100)

    def __call__(self, settings: Array) -> TransformedValues:
        offsets = self._units * np.exp(settings)
        shifted = self._gaps + offsets
        raw = np.log(shifted[:, 0]) - np.log(shifted[:, 1])
        raw_slopes = offsets / shifted * [1, -1]
        scale = raw.std()
        values = (raw - raw.mean()) / scale
        log_scale_slopes = values @ raw_slopes / (len(raw) * scale)
        slopes = (raw_slopes - raw_slopes.mean(axis=0)) / scale - np.outer(values, log_scale_slopes)
        stretch = (1 / shifted).sum(axis=1)
        stretch_slopes = (-offsets / shifted**2 / stretch[:, None]).sum(axis=0)
        return TransformedValues(
            values,
            slopes,
            np.log(stretch / scale),
            stretch_slopes - len(raw) * log_scale_slopes,
        )


class SaturatingTransform:
    """u / (u + s), for values u scaled from 0 to 1. It has nothing to fit, so ignores its settings.

    It is nearly straight among the good values, and takes all bad ones as about equally bad. A
    fitted transform may instead stretch a plateau of diverged runs, as its values are so alike.
    """

    def __init__(self, values: Array) -> None:
        gaps = (values - values.min()) / np.ptp(values)
        quartile, median = np.quantile(gaps[gaps > 0], [0.25, 0.5], method="lower")
        # The median is no typical gap where most runs have diverged.
        half_way = _HALF_WAY * min(median, 5 * quartile)
        raw = gaps / (gaps + half_way)
        log_stretch = np.log(half_way) - 2 * np.log(gaps + half_way) - np.log(raw.std())
        self._values = TransformedValues(
            (raw - raw.mean()) / raw.std(), np.zeros((len(raw), 2)), log_stretch, np.zeros(2)
        )

    def __call__(self, settings: Array) -> TransformedValues:
        return self._values


def clip_diverged(geometry: Geometry, rows: Array, values: Array) -> Array:
    """The values, with those of diverged runs brought down to just above the others.

    Beside a loss of 1e6, even a logarithm flattens the differences that matter.
    """
    points, width = geometry.points(rows), rows.shape[1]
    # A search that has converged also leaves a gap above its best values, but those all come from
    # one spot. So runs count for less the more close neighbours they have.
    neighbours = (geometry.distances(points, points, np.ones(width)) < _CLOSE**2 * width).sum(
        axis=1
    )
    order = np.argsort(values, kind="stable")
    ranked, spots = values[order], np.cumsum(1 / neighbours[order])
    spans = ranked[:-1] - ranked[0]
    is_cliff = (spans > 0) & (np.diff(ranked) > _CLIFF * spans)
    is_cliff &= spots[:-1] >= max(2.5, spots[-1] / 4)
    if not is_cliff.any():
        return values
    edge = int(is_cliff.argmax())
    places = np.searchsorted(ranked[edge + 1 :], values, side="right") / (len(values) - edge - 1)
    return np.where(values > ranked[edge], ranked[edge] + spans[edge] * (0.25 + places / 2), values)

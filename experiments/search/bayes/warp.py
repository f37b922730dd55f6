"""A monotone map of the objective's values, under which a Gaussian process fits them better."""

from dataclasses import dataclass

import numpy as np

from experiments.search.cube import Array


@dataclass(frozen=True)
class Warped:
    values: Array  # standardised
    slopes: Array  # of the values, one column for each of the two settings
    log_jacobian: float
    log_jacobian_slopes: Array


class Warp:
    """log(u + a) - log(1 - u + b), for values u scaled from 0 to 1.

    A small `a` is a logarithm, which suits losses that blow up. A small `b` does the opposite,
    which suits a plateau with a few wells. With both large it is a straight line.
    """

    def __init__(self, values: Array) -> None:
        low, high = values.min(), values.max()
        above, below = (values - low) / (high - low), (high - values) / (high - low)
        self._gaps = np.column_stack([above, below])
        # The offsets are in units of a typical gap, so one prior serves for every objective.
        typical = [np.quantile(gaps[gaps > 0], 0.5) for gaps in (above, below)]
        self._units = np.maximum(typical, 1e-100)

    def __call__(self, settings: Array) -> Warped:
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
        return Warped(
            values,
            slopes,
            float(np.log(stretch / scale).sum()),
            stretch_slopes - len(raw) * log_scale_slopes,
        )

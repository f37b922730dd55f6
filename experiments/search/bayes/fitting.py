"""Fits the kernel and the output transform together, by maximum a posteriori."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from experiments.search.bayes.kernel import Geometry, Kernel, matern
from experiments.search.bayes.process import GaussianProcess, inverse_factor
from experiments.search.bayes.warp import OutputTransform
from experiments.search.cube import Array


class _Prior(NamedTuple):
    """Normal, on the logarithm of a setting."""

    centre: float
    spread: float
    lowest: float
    highest: float


_NUMBER_LENGTH = _Prior(-0.7, 0.5, -4, 4)
_CATEGORY_LENGTH = _Prior(0.7, 0.6, -4, 4)
_SHARED_SPREAD = 0.7  # all length scales may grow or shrink together
_VARIANCE = _Prior(0, 1, -5, 6)
_TREND = _Prior(-3, 1.75, -12, 6)
_NOISE = _Prior(-9, 3, -18, 1)
_LOW_OFFSET = _Prior(0.75, 1.5, -4, 5)
_HIGH_OFFSET = _Prior(0.5, 1.5, -4, 5)

# The posterior often has one peak that takes the values as exact, and one that takes them as noisy.
_STARTING_NOISES = (-9.0, -3.0)


@dataclass(frozen=True)
class FittedProcess:
    process: GaussianProcess
    values: Array  # warped
    loss: float  # comparable between fits of the same values


def fit(geometry: Geometry, rows: Array, values: Array) -> FittedProcess:
    posterior = Posterior(geometry, geometry.points(rows), values)
    found = []
    for noise in _STARTING_NOISES:
        start = posterior.centre.copy()
        start[-3] = noise
        found.append(
            minimize(
                posterior.loss,
                start,
                jac=True,
                method="L-BFGS-B",
                bounds=posterior.bounds,
                options={"maxiter": 40, "maxfun": 60, "ftol": 1e-5},
            )
        )
    best = min(found, key=lambda result: result.fun)
    warped = posterior.warp(best.x[-2:]).values
    process = GaussianProcess.given(posterior.kernel(best.x), posterior.points, warped)
    return FittedProcess(process, warped, float(best.fun))


class Posterior:
    """Over the logarithms of: each length scale, variance, trend, noise and the warp's offsets."""

    def __init__(self, geometry: Geometry, points: Array, values: Array) -> None:
        self.geometry, self.points, self.warp = geometry, points, OutputTransform(values)
        self.gaps, self.trend = geometry.gaps(points), geometry.trend(points, points)
        lengths = [_NUMBER_LENGTH if ordered else _CATEGORY_LENGTH for ordered in geometry.ordered]
        priors = [*lengths, _VARIANCE, _TREND, _NOISE, _LOW_OFFSET, _HIGH_OFFSET]
        self.bounds = [(prior.lowest, prior.highest) for prior in priors]
        self.centre: Array = np.array([prior.centre for prior in priors])
        # Distances grow with the root of the number of columns, and length scales must keep up.
        self.centre[:-5] += np.log(max(1, len(lengths) / 6)) / 2
        # With more columns, fewer interactions can be learnt, and separate effects count for more.
        self.centre[-4] += np.log(len(lengths))
        covariance = np.diag([float(prior.spread) ** 2 for prior in priors])
        covariance[:-5, :-5] += _SHARED_SPREAD**2
        self.precision = np.linalg.inv(covariance)

    def kernel(self, settings: Array) -> Kernel:
        return Kernel(self.geometry, np.exp(-2 * settings[:-5]), *np.exp(settings[-5:-2]))

    def loss(self, settings: Array) -> tuple[float, Array]:
        """The negative log density, up to a constant, and its gradient."""
        kernel, warped = self.kernel(settings), self.warp(settings[-2:])
        shape, slope = matern((kernel.weights @ self.gaps).reshape(self.trend.shape))
        whitener = inverse_factor(kernel.variance * shape + kernel.trend * self.trend, kernel.noise)
        inverse = whitener.T @ whitener
        ones = inverse.sum(axis=1)
        inverse -= np.outer(ones, ones) / ones.sum()  # marginalises the unknown constant mean
        alpha = inverse @ warped.values
        pull = self.precision @ (settings - self.centre)
        total = (alpha @ warped.values + np.log(ones.sum()) + pull @ (settings - self.centre)) / 2
        total -= np.log(whitener.diagonal()).sum() + warped.log_jacobian

        by_entry = (inverse - np.outer(alpha, alpha)) / 2
        gradient = [
            *-2 * kernel.variance * kernel.weights * (self.gaps @ (by_entry * slope).ravel()),
            kernel.variance * np.vdot(by_entry, shape),
            kernel.trend * np.vdot(by_entry, self.trend),
            kernel.noise * by_entry.trace(),
            *(alpha @ warped.slopes - warped.log_jacobian_slopes),
        ]
        return float(total), np.array(gradient) + pull

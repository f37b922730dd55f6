"""Fits the kernel and the output transform together, by maximum a posteriori."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_ndtr

from experiments.search.bayes.kernel import Geometry, Kernel, matern
from experiments.search.bayes.process import GaussianProcess, inverse_factor
from experiments.search.bayes.warp import OutputTransform, SaturatingTransform, TransformedValues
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
_LOW_OFFSET = _Prior(0.75, 1.5, -4, 5)
_HIGH_OFFSET = _Prior(0.5, 1.5, -4, 5)


@dataclass(frozen=True)
class Model:
    """What is assumed about the objective before any result is seen."""

    transform: type[OutputTransform | SaturatingTransform]
    noise: _Prior
    starting_noises: tuple[float, ...]
    trend: _Prior
    stretch: float  # added to the logarithm of each length scale
    pessimism: float  # see `GaussianProcess.given`


# Its posterior often has one peak that takes the values as exact, and one that takes them as noisy.
SMOOTH = Model(OutputTransform, _Prior(-9, 3, -18, 1), (-9, -3), _Prior(-3, 1.75, -12, 6), 0, 0.3)
NOISY = Model(SaturatingTransform, _Prior(-3, 1.5, -12, 1), (-3,), _Prior(-6, 1.75, -12, 6), 0.3, 0)


@dataclass(frozen=True)
class FittedProcess:
    process: GaussianProcess
    values: Array  # warped
    loss: float  # comparable between fits of one model to the same values
    skill: float  # comparable between models; see `_skill`


def fit(geometry: Geometry, rows: Array, values: Array, model: Model = SMOOTH) -> FittedProcess:
    posterior = Posterior(geometry, geometry.points(rows), values, model)
    found = []
    for noise in model.starting_noises:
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
    warped, kernel = posterior.warp(best.x[-2:]), posterior.kernel(best.x)
    process = GaussianProcess.given(kernel, posterior.points, warped.values, model.pessimism)
    return FittedProcess(process, warped.values, float(best.fun), _skill(process, warped))


def _skill(process: GaussianProcess, warped: TransformedValues) -> float:
    """The log likelihood of each value before the warp, given the others.

    Of the worse half it only asks that they be foreseen as worse, since a search has no use for
    more (a censored likelihood).
    """
    errors, deviations = process.leave_one_out()
    border = np.median(warped.values)
    is_good = (warped.values <= border) & (warped.values < warped.values.max())
    good = warped.log_stretch - np.log(deviations) - (errors / deviations) ** 2 / 2
    bad = log_ndtr((warped.values - errors - warped.values[is_good].max()) / deviations)
    return float(np.where(is_good, good, bad).sum())


class Posterior:
    """Over the logarithms of: each length scale, variance, trend, noise and the warp's offsets."""

    def __init__(
        self, geometry: Geometry, points: Array, values: Array, model: Model = SMOOTH
    ) -> None:
        self.geometry, self.points, self.warp = geometry, points, model.transform(values)
        self.gaps, self.trend = geometry.gaps(points), geometry.trend(points, points)
        lengths = [_NUMBER_LENGTH if ordered else _CATEGORY_LENGTH for ordered in geometry.ordered]
        priors = [*lengths, _VARIANCE, model.trend, model.noise, _LOW_OFFSET, _HIGH_OFFSET]
        self.bounds = [(prior.lowest, prior.highest) for prior in priors]
        self.centre: Array = np.array([prior.centre for prior in priors])
        # Distances grow with the root of the number of columns, and length scales must keep up.
        self.centre[:-5] += np.log(max(1, len(lengths) / 6)) / 2 + model.stretch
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
        total -= np.log(whitener.diagonal()).sum() + warped.log_stretch.sum()

        by_entry = (inverse - np.outer(alpha, alpha)) / 2
        gradient = [
            *-2 * kernel.variance * kernel.weights * (self.gaps @ (by_entry * slope).ravel()),
            kernel.variance * np.vdot(by_entry, shape),
            kernel.trend * np.vdot(by_entry, self.trend),
            kernel.noise * by_entry.trace(),
            *(alpha @ warped.slopes - warped.log_jacobian_slopes),
        ]
        return float(total), np.array(gradient) + pull

"""The covariance function (kernel) of the Gaussian process."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial.legendre import legvander
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from experiments.search.cube import Array

# How much each Legendre polynomial, from the first degree up, may add to a column's own effect.
_DEGREES = np.array([1, 1, 0.5, 0.5, 0.25, 0.25])


def matern(squared_distances: Array) -> tuple[Array, Array]:
    """Matern 5/2, and its derivative by the squared distance."""
    r = np.sqrt(5 * squared_distances)
    decay = np.exp(-r)
    return (1 + r + r * r / 3) * decay, -5 / 6 * (1 + r) * decay


@dataclass(frozen=True)
class Geometry:
    """Turns rows of the cube into the model's points, and measures between those."""

    ordered: NDArray[np.bool_]  # the other columns are categories: the same, or different
    bends: Array  # high / low - 1 for a linear range that is modelled on a log scale, else 0

    def points(self, rows: Array) -> Array:
        """An inactive number sits in the middle; an inactive category is one of its own."""
        return np.where(np.isnan(rows), np.where(self.ordered, 0.5, -1.0), self.to_log_scale(rows))

    def to_log_scale(self, rows: Array) -> Array:
        rows, at = rows.copy(), self.bends > 0
        ratios = self.bends[at]
        rows[:, at] = np.log1p(np.maximum(rows[:, at] * ratios, -0.9)) / np.log1p(ratios)
        return rows

    def from_log_scale(self, rows: Array) -> Array:
        rows, at = rows.copy(), self.bends > 0
        rows[:, at] = np.expm1(rows[:, at] * np.log1p(self.bends[at])) / self.bends[at]
        return rows

    def gaps(self, points: Array) -> Array:
        """For each column, the squared distance of each pair of points, flattened."""
        gaps = (points.T[:, :, None] - points.T[:, None, :]).reshape(points.shape[1], -1) ** 2
        gaps[~self.ordered] = gaps[~self.ordered] > 1e-18
        return gaps

    def distances(self, left: Array, right: Array, weights: Array) -> Array:
        """Squared, with each column's share weighted."""
        at, scale = self.ordered, np.sqrt(weights[self.ordered])
        total: Array = cdist(left[:, at] * scale, right[:, at] * scale, "sqeuclidean")
        for column in np.flatnonzero(~at):
            total += weights[column] * ~_same(left, right, column)
        return total

    def trend(self, left: Array, right: Array) -> Array:
        """The covariance of a sum of separate effects: a polynomial, or an offset a category."""
        total: Array = self._polynomials(left) @ self._polynomials(right).T
        for column in np.flatnonzero(~self.ordered):
            total += _same(left, right, column)
        return total / len(self.ordered)

    def trend_variance(self, points: Array) -> Array:
        total: Array = (self._polynomials(points) ** 2).sum(axis=1) + (~self.ordered).sum()
        return total / len(self.ordered)

    def _polynomials(self, points: Array) -> Array:
        terms = legvander(2 * points[:, self.ordered] - 1, len(_DEGREES))[:, :, 1:] * _DEGREES
        return np.asarray(terms, dtype=float).reshape(len(points), -1)


def _same(left: Array, right: Array, column: np.intp) -> NDArray[np.bool_]:
    same: NDArray[np.bool_] = np.abs(left[:, column, None] - right[:, column]) <= 1e-9
    return same


@dataclass(frozen=True)
class Kernel:
    geometry: Geometry
    weights: Array  # one over each column's squared length scale
    variance: float
    trend: float
    noise: float

    def between(self, left: Array, right: Array) -> Array:
        shape, _ = matern(self.geometry.distances(left, right, self.weights))
        return self.variance * shape + self.trend * self.geometry.trend(left, right)

    def at(self, points: Array) -> Array:
        return self.variance + self.trend * self.geometry.trend_variance(points)

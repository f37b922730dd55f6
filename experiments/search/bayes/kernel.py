"""How alike two rows of the cube are expected to be."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from experiments.search.cube import Array

_ROOT5 = np.sqrt(5)


def matern(squared_distances: Array) -> tuple[Array, Array]:
    """Matern 5/2, and its derivative by the squared distance."""
    r = _ROOT5 * np.sqrt(squared_distances)
    decay = np.exp(-r)
    return (1 + r + r * r / 3) * decay, -5 / 6 * (1 + r) * decay


@dataclass(frozen=True)
class Geometry:
    """Distances and features of rows, some of whose columns are unordered categories."""

    ordered: NDArray[np.bool_]

    def filled(self, rows: Array) -> Array:
        """An inactive number sits in the middle; an inactive category is one of its own."""
        return np.where(np.isnan(rows), np.where(self.ordered, 0.5, -1.0), rows)

    def gaps(self, rows: Array) -> Array:
        """For each column, the squared distance of each pair of rows, flattened."""
        differences = rows.T[:, :, None] - rows.T[:, None, :]
        gaps = differences.reshape(rows.shape[1], -1) ** 2
        gaps[~self.ordered] = gaps[~self.ordered] > 1e-18
        return gaps

    def distances(self, left: Array, right: Array, weights: Array) -> Array:
        """Squared, with each column's share weighted."""
        scale = np.sqrt(weights[self.ordered])
        total: Array = cdist(
            left[:, self.ordered] * scale, right[:, self.ordered] * scale, "sqeuclidean"
        )
        for column in np.flatnonzero(~self.ordered):
            total += weights[column] * (np.abs(left[:, column, None] - right[:, column]) > 1e-9)
        return total

    def trend(self, left: Array, right: Array) -> Array:
        """The covariance of a sum of one parabola, or one offset for each level, per column."""
        total: Array = self._powers(left) @ self._powers(right).T
        for column in np.flatnonzero(~self.ordered):
            total += np.abs(left[:, column, None] - right[:, column]) <= 1e-9
        return total / len(self.ordered)

    def trend_variance(self, rows: Array) -> Array:
        total: Array = (self._powers(rows) ** 2).sum(axis=1) + (~self.ordered).sum()
        return total / len(self.ordered)

    def _powers(self, rows: Array) -> Array:
        centred = 2 * rows[:, self.ordered] - 1
        return np.hstack([centred, 1.5 * centred**2 - 0.5])

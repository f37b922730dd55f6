"""A Gaussian process with a known kernel: its predictions, and how one more point changes them."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import lapack

from experiments.search.bayes.kernel import Kernel
from experiments.search.cube import Array


def inverse_factor(covariance: Array, noise: float) -> Array:
    """The inverse of the Cholesky factor, adding jitter if the factorisation fails."""
    while True:
        factor, failed = lapack.dpotrf(covariance + noise * np.eye(len(covariance)), lower=1)
        if not failed:
            inverse: Array = lapack.dtrtri(factor, lower=1)[0]
            return inverse
        if not noise < 1e6:
            raise FloatingPointError("The covariance is not finite.")
        noise *= 10


@dataclass(frozen=True)
class GaussianProcess:
    kernel: Kernel
    level: float  # the prior mean
    points: Array
    whitener: Array  # the inverse factor of the points' covariance
    whitened: Array  # the values minus the prior mean, whitened

    @classmethod
    def given(
        cls, kernel: Kernel, points: Array, values: Array, pessimism: float
    ) -> "GaussianProcess":
        """Searches sample where results are good, so the rest of the space may be worse than their
        average. `pessimism` moves the prior mean that share of the way to the worst value."""
        whitener = inverse_factor(kernel.between(points, points), kernel.noise)
        ones = whitener.sum(axis=1)
        level = float(ones @ (whitener @ values) / (ones @ ones))
        level += pessimism * max(values.max() - level, 0)
        return cls(kernel, level, points, whitener, whitener @ (values - level))

    def predict(self, points: Array) -> tuple[Array, Array]:
        """The mean and the standard deviation."""
        projected = self.kernel.between(points, self.points) @ self.whitener.T
        variance = self.kernel.at(points) - np.einsum("ij,ij->i", projected, projected)
        return self.level + projected @ self.whitened, np.sqrt(np.maximum(variance, 1e-12))

    def leave_one_out(self) -> tuple[Array, Array]:
        """For each value: its error, and its standard deviation, as predicted from the others."""
        precisions = (self.whitener**2).sum(axis=0)
        return self.whitened @ self.whitener / precisions, precisions**-0.5

    def assuming(self, point: Array, noise: float, at_least: float = -np.inf) -> "GaussianProcess":
        """The process after observing its own prediction at this point, or `at_least`."""
        projected = self.whitener @ self.kernel.between(self.points, point[None])[:, 0]
        unexplained = max(self.kernel.at(point[None])[0] - projected @ projected, 0)
        pivot = np.sqrt(unexplained + noise)
        whitener = np.pad(self.whitener, (0, 1))
        whitener[-1] = np.append(-projected @ self.whitener, 1) / pivot
        surprise = max(at_least - self.level - projected @ self.whitened, 0)
        return replace(
            self,
            points=np.vstack([self.points, point]),
            whitener=whitener,
            whitened=np.append(self.whitened, surprise / pivot),
        )

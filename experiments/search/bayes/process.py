"""A Gaussian process on warped values, fitted by maximum a posteriori."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import minimize

from experiments.search.bayes.kernel import Geometry, matern
from experiments.search.bayes.knobs import K
from experiments.search.bayes.warp import Warp
from experiments.search.cube import Array

_JITTER = 1e-9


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

    def at(self, rows: Array) -> Array:
        return self.variance + self.trend * self.geometry.trend_variance(rows)


@dataclass(frozen=True)
class Process:
    kernel: Kernel
    level: float
    rows: Array
    whitener: Array  # the inverse of the covariance's Cholesky factor
    whitened: Array  # the values, less the level, through the whitener

    @classmethod
    def given(cls, kernel, rows, values):
        covariance = kernel.between(rows, rows) + (kernel.noise + _JITTER) * np.eye(len(rows))
        whitener = _inverse_factor(covariance)
        ones = whitener.sum(axis=1)
        level = float(ones @ (whitener @ values) / (ones @ ones))
        level += K["pess"] * max(values.max() - level, 0)
        return cls(kernel, level, rows, whitener, whitener @ (values - level))

    def predict(self, rows: Array) -> tuple[Array, Array]:
        """The mean and the standard deviation."""
        projected = self.kernel.between(rows, self.rows) @ self.whitener.T
        variance = self.kernel.at(rows) - np.einsum("ij,ij->i", projected, projected)
        return self.level + projected @ self.whitened, np.sqrt(np.maximum(variance, 1e-12))

    def assuming(self, row: Array, at_least: float = -np.inf) -> "Process":
        """As if a run at this row had given what is expected of it."""
        projected = self.whitener @ self.kernel.between(self.rows, row[None])[:, 0]
        left = max(self.kernel.at(row[None])[0] - projected @ projected, 0)
        pivot = np.sqrt(left + self.kernel.noise + _JITTER)
        whitener = np.pad(self.whitener, (0, 1))
        whitener[-1] = np.append(-projected @ self.whitener, 1) / pivot
        surprise = max(at_least - self.level - projected @ self.whitened, 0)
        return replace(
            self,
            rows=np.vstack([self.rows, row]),
            whitener=whitener,
            whitened=np.append(self.whitened, surprise / pivot),
        )


def fit(geometry: Geometry, rows: Array, values: Array, warped=True) -> tuple[Kernel, Array]:
    count, width = rows.shape
    gaps, trend, warp = geometry.gaps(rows), geometry.trend(rows, rows), Warp(values)
    lengths = np.log(np.where(geometry.ordered, K["ls"], K["lcat"]) * max(1, width / 6) ** 0.5)
    centre = np.array([*lengths, 0, K["trend"], K["noise"], K["wa"], K["wb"]])
    spread = np.array([*[K["lsd"]] * width, K["vsd"], K["tsd"], K["nsd"], K["wsd"], K["wsd"]])
    prior = np.diag(spread**2)
    prior[:width, :width] += K["lshared"] ** 2
    precision = np.linalg.inv(prior)
    identity = np.eye(count)

    def loss(settings: Array) -> tuple[float, Array]:
        weights = np.exp(-2 * settings[:width])
        variance, slope, noise = np.exp(settings[width:-2])
        shape, shape_slope = matern((weights @ gaps).reshape(count, count))
        warped = warp(settings[-2:])
        whitener = _inverse_factor(variance * shape + slope * trend + (noise + _JITTER) * identity)
        inverse = whitener.T @ whitener
        ones = inverse.sum(axis=1)
        # The constant level is integrated out.
        inverse -= np.outer(ones, ones) / ones.sum()
        alpha = inverse @ warped.values
        pull = precision @ (settings - centre)
        total = 0.5 * (alpha @ warped.values + np.log(ones.sum()) + pull @ (settings - centre))
        total -= np.log(whitener.diagonal()).sum() + warped.log_jacobian
        by_entry = 0.5 * (inverse - np.outer(alpha, alpha))
        gradient = np.concatenate(
            [
                -2 * variance * weights * (gaps @ (by_entry * shape_slope).ravel()),
                [
                    variance * np.vdot(by_entry, shape),
                    slope * np.vdot(by_entry, trend),
                    noise * by_entry.trace(),
                ],
                alpha @ warped.slopes - warped.log_jacobian_slopes,
            ]
        )
        return float(total), gradient + pull

    bounds = [(-4.0, 4.0)] * width + [
        (-5, 6),
        (-12, 6),
        (-18, 1),
        (-K.get("wmin", 4), 5),
        (-K.get("wmin", 4), 5),
    ]
    fits = []
    for noise in (K["noise"], -3.0):
        start = centre.copy()
        start[width + 2] = noise
        fits.append(
            minimize(
                loss,
                start,
                jac=True,
                method="L-BFGS-B",
                bounds=bounds,
                options={"maxiter": 40, "ftol": 1e-5},
            )
        )
    best = min(fits, key=lambda f: f.fun).x
    kernel = Kernel(geometry, np.exp(-2 * best[:width]), *np.exp(best[width:-2]))
    return kernel, warp(best[-2:]).values


def _inverse_factor(covariance: Array) -> Array:
    extra = 0.0
    while True:
        factor, failed = lapack.dpotrf(
            covariance + extra * np.eye(len(covariance)) if extra else covariance, lower=1
        )
        if not failed:
            inverse: Array = lapack.dtrtri(factor, lower=1)[0]
            return inverse
        extra = max(10 * extra, 1e-8)

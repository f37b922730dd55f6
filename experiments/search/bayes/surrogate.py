"""The surrogate model and its acquisition function, log expected improvement under noise."""

import numpy as np
from scipy.special import erfcx, log_ndtr, ndtr

from experiments.search.bayes.fitting import NOISY, fit
from experiments.search.bayes.kernel import Geometry
from experiments.search.bayes.warp import clip_diverged
from experiments.search.cube import Array, UnitCube
from experiments.search.study import Observations
from experiments.spec.spaces.axes import Interval

_WIDE_RANGE = 100  # high / low above which a log scale is also tried for a linear range
_EDGE_PENALTY = 0.5
_CAUTION = 2  # the power of the chance of success
# The lead in log likelihood that the noisy model needs, by the number of results. A few results
# cannot show noise, and with many the smooth model gains unfairly from its fitted warp.
_RESULTS, _LEAD_NEEDED = (10, 30), (5, -2)
_PENDING_NOISE = 1e-6


class Surrogate:
    def __init__(self, cube: UnitCube, observations: Observations) -> None:
        self.cube = cube
        failed = np.isnan(observations.values)
        rows = observations.rows[~failed]
        geometries = _geometries(cube)
        values = clip_diverged(geometries[-1], rows, observations.values[~failed])
        fits = [fit(geometry, rows, values) for geometry in geometries]
        smooth = min(fits, key=lambda fitted: fitted.loss)
        self.geometry = smooth.process.kernel.geometry
        noisy = fit(self.geometry, rows, values, NOISY)
        lead_needed = float(np.interp(len(values), _RESULTS, _LEAD_NEEDED))
        self.is_noisy = noisy.skill - smooth.skill > lead_needed
        chosen = noisy if self.is_noisy else smooth
        self.process, self.worst = chosen.process, float(chosen.values.max())
        self.noise = self.process.kernel.noise
        # By the model's estimate, since with noise the lowest value is partly luck.
        means, _ = self.process.predict(self.process.points)
        self.leaders: Array = rows[np.argsort(means)[:5]]
        self.best = float(means.min())
        # An imputed value for a failure would distort the model near a run that a node's fault
        # killed. A model of its own can tell such scattered failures from a region.
        self.failures = (
            fit(self.geometry, observations.rows, failed * 1.0) if failed.any() else None
        )
        for point in self.geometry.points(observations.rows[failed]):
            self.process = self.process.assuming(point, self.noise, at_least=self.best)

    def expect(self, rows: Array) -> None:
        """Impute the prediction for pending runs (kriging believer), to spread a batch.

        It is taken as exact. A noisy one would leave the doubt there, and draw the next point too.
        """
        for point in np.unique(self.geometry.points(rows), axis=0):
            self.best = min(self.best, float(self.process.predict(point[None])[0][0]))
            self.process = self.process.assuming(point, min(self.noise, _PENDING_NOISE))

    def expected(self, rows: Array) -> Array:
        """The mean of the warped result. Where that is noisy, a likely failure adds to it."""
        points = self.geometry.points(rows)
        mean, _ = self.process.predict(points)
        success = np.exp(self._log_chance_of_success(points)) if self.is_noisy else 1.0
        expected: Array = success * mean + (1 - success) * self.worst
        return expected

    def score(self, rows: Array) -> Array:
        points = self.geometry.points(self.cube.mask(rows))
        mean, deviation = self.process.predict(points)
        if self.is_noisy:
            # Only a gain beyond the noise could be recognised, and a run teaches little where the
            # noise exceeds the doubt (Huang's augmented expected improvement).
            scores = log_expected_improvement(mean, deviation, self.best - np.sqrt(self.noise))
            scores += np.log(-np.expm1(-np.log1p(deviation**2 / self.noise) / 2))
        else:
            scores = log_expected_improvement(mean, deviation, self.best)
        # The model is least sure at the faces of the cube, which draws a search there too often.
        scores -= _EDGE_PENALTY * ((2 * points[:, self.cube.levels == 0] - 1) ** 4).sum(axis=1)
        return scores + _CAUTION * self._log_chance_of_success(points)

    def _log_chance_of_success(self, points: Array) -> Array:
        if not self.failures:
            return np.zeros(len(points))
        mean, deviation = self.failures.process.predict(points)
        border = (self.failures.values.min() + self.failures.values.max()) / 2
        spread = np.sqrt(deviation**2 + self.failures.process.kernel.noise)
        chances: Array = log_ndtr((border - mean) / spread)
        return chances


def _geometries(cube: UnitCube) -> list[Geometry]:
    """CANDLE's files give learning rates as plain ranges, such as 0.00001 to 0.1."""
    bends = np.zeros(cube.width)
    for column, axis in enumerate(cube.axes):
        if isinstance(axis, Interval) and not (axis.log or axis.trafo or cube.levels[column]):
            ratio = axis.high / axis.low if axis.low > 0 else 0
            bends[column] = min(ratio, 1e12) - 1 if ratio >= _WIDE_RANGE else 0
    plain = Geometry(cube.ordered, np.zeros(cube.width))
    return [plain, Geometry(cube.ordered, bends)] if bends.any() else [plain]


def log_expected_improvement(mean: Array, deviation: Array, best: float) -> Array:
    """In a form that still ranks points where the improvement itself would round to 0."""
    z = np.maximum((best - mean) / deviation, -1e5)
    above, below = np.maximum(z, -1), np.minimum(z, -1)
    direct = np.log(above * ndtr(above) + np.exp(-(above**2) / 2) / np.sqrt(2 * np.pi))
    ratio = -below * np.sqrt(np.pi / 2) * erfcx(-below / np.sqrt(2))
    tail = np.log1p(-ratio) - below**2 / 2 - np.log(2 * np.pi) / 2
    scores: Array = np.log(deviation) + np.where(z > -1, direct, tail)
    return scores

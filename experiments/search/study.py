"""The state of one call of `suggest`: the trials so far, and the batch being proposed."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from experiments.search.cube import Array, Params, UnitCube
from experiments.spec.limits import MAX_RUNS

# A warm start's point may lie this far outside a range, as a share of it, and still be learnt from.
_MARGIN = 0.25


@dataclass(frozen=True)
class Observations:
    """The history as rows of the cube, oldest first."""

    rows: Array  # of the runs that have ended
    values: Array  # NaN where the run failed
    in_flight: Array
    places: NDArray[np.intp]  # of the ended runs in the history

    @property
    def results(self) -> int:
        return int(np.isfinite(self.values).sum())

    @property
    def has_distinct_values(self) -> bool:
        return len(np.unique(self.values[np.isfinite(self.values)])) > 1

    def is_among_failures(self, row: Array) -> bool:
        """Whether two of the three runs nearest to this row failed."""
        nearest = np.argsort(np.nansum((self.rows - row) ** 2, axis=1))[:3]
        return bool(np.isnan(self.values[nearest]).sum() >= 2)

    @cached_property
    def points(self) -> NDArray[np.intp]:
        """For each ended run, the index of the first one that has the same parameters."""
        rows = np.nan_to_num(self.rows, nan=-1)
        _, firsts, kinds = np.unique(rows, axis=0, return_index=True, return_inverse=True)
        return firsts[kinds]

    def means(self) -> Array:
        """For each ended run, its point's mean. NaN if over a third of that point's runs failed."""
        points, has_result = self.points, np.isfinite(self.values)
        results = np.bincount(points, has_result)[points]
        totals = np.bincount(points, np.where(has_result, self.values, 0))[points]
        is_enough = 3 * results >= 2 * np.bincount(points)[points]
        return np.where(is_enough, totals / np.maximum(results, 1), np.nan)

    def averaged(self) -> "Observations":
        """Each point once."""
        kept = np.unique(self.points)
        return Observations(self.rows[kept], self.means()[kept], self.in_flight, self.places[kept])

    def subsample(self, limit: int, rng: np.random.Generator) -> "Observations":
        """At most `limit` ended runs: half of them the best, and half a sample of the others."""
        if len(self.values) <= limit:
            return self
        best, others = np.split(np.argsort(self.values, kind="stable"), [limit // 2])
        kept = np.sort([*best, *rng.choice(others, limit - len(best), replace=False)])
        return Observations(self.rows[kept], self.values[kept], self.in_flight, self.places[kept])


class Study:
    def __init__(
        self,
        cube: UnitCube,
        history: Iterable[tuple[Mapping[str, Any], float | None]],
        count: int,
        seed: int,
        design_size: int,
    ) -> None:
        self.cube = cube
        self.history = list(history)
        self.seed = int(seed) % 2**64
        self.design_size = design_size
        # A later call must not draw again what an earlier one drew.
        self.rng = np.random.default_rng([self.seed, len(self.history), 1])
        self.batch: list[Params] = []
        self._count = count
        self._taken = {cube.key(params) for params, _ in self.history}
        self.tried = len(self._taken)  # points, however often each was run

    @property
    def wanted(self) -> int:
        return self._count - len(self.batch)

    def is_new(self, params: Params) -> bool:
        return self.cube.key(params) not in self._taken

    def add(self, params: Params) -> None:
        if (key := self.cube.key(params)) not in self._taken:
            self._taken.add(key)
            self.batch.append(params)

    def unused_points(self) -> Iterator[Params]:
        """Of a finite space, in order."""
        # A trafo may send a huge range to a few values, so the list is not followed to its end.
        enough = len(self.history) + self._count + MAX_RUNS
        return filter(self.is_new, islice(self.cube.points(), enough))

    def new_points(self, rows: Iterable[Array]) -> Iterator[Params]:
        for row in rows:
            if (params := self.cube.decode(row)) is not None and self.is_new(params):
                yield params

    @cached_property
    def observations(self) -> Observations:
        ended, values, in_flight, places = [], [], [], []
        for place, (params, value) in enumerate(self.history):
            row = self.cube.encode(params)
            if row is None or (np.abs(row - 0.5) > 0.5 + _MARGIN).any():
                continue
            if value is None:
                in_flight.append(row)
            else:
                ended.append(row)
                places.append(place)
                values.append(float(value) if abs(value) < 1e300 else np.nan)
        return Observations(
            self._stack(ended), np.array(values), self._stack(in_flight), np.array(places, np.intp)
        )

    def unfinished(self) -> Array:
        """The rows of the runs in flight, and of this batch so far."""
        return np.vstack([self.observations.in_flight, self.cube.encode_all(self.batch)])

    def _stack(self, rows: list[Array]) -> Array:
        return np.array(rows).reshape(len(rows), self.cube.width)

"""The initial design: the points that are tried before there are any results."""

from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np
from scipy.spatial.distance import cdist, pdist

from experiments.search.cube import Array, Params, UnitCube
from experiments.search.study import Study

DEFAULT_DESIGN_SIZE = 10

# Yields points, best first, for as long as it is asked. It may repeat a point, or stop early.
Method = Callable[[Study], Iterator[Params]]


def after_design(method: Method) -> Method:
    def propose(study: Study) -> Iterator[Params]:
        missing = study.design_size - study.tried
        if missing > 0:
            # From the seed alone, so that a design asked for in pieces is still one design.
            size = study.design_size if study.history else max(study.design_size, study.wanted)
            rows = latin_hypercube(study.cube, size, np.random.default_rng(study.seed))
            yield from islice(study.new_points(rows), size - study.tried)
        if study.observations.has_distinct_values and study.cube.width:
            yield from method(study)
        yield from _maximin_points(study)

    return propose


def latin_hypercube(cube: UnitCube, size: int, rng: np.random.Generator) -> Array:
    """The most evenly spread of several random Latin hypercubes."""

    def draw() -> Array:
        strata = rng.permuted(np.tile(np.arange(size), (cube.width, 1)), axis=1).T
        # With one offset for its whole column, each level gets a fair share of the rows.
        jitter = np.where(cube.levels > 0, rng.random(cube.width), rng.random(strata.shape))
        rows = (strata + jitter) / size
        # People put their bounds on either side of what they believe, so one row is the middle.
        for column in np.flatnonzero(cube.ordered):
            rows[strata[:, column] == size // 2, column] = rows[-1, column]
            rows[-1, column] = 0.5
        return cube.snap(rows)

    def crowding(rows: Array) -> float:
        return float(np.sum((pdist(rows, "sqeuclidean") + 1e-6) ** -2))

    return min((draw() for _ in range(30)), key=crowding) if 1 < size <= 200 else draw()


def _maximin_points(study: Study) -> Iterator[Params]:
    """Points far from earlier ones, for when every run has failed, tied or not yet ended."""
    if not study.cube.width:
        return
    taken = np.vstack([study.observations.rows, study.unfinished()])[-2000:]
    taken = np.nan_to_num(taken, nan=0.5)
    for _ in range(min(study.wanted, 200)):
        # Few candidates, because the farthest of many is always a corner.
        rows = study.cube.snap(study.rng.random((30, study.cube.width)))
        order = np.argsort(-cdist(rows, taken).min(axis=1, initial=np.inf))
        taken = np.vstack([taken, rows[order[0]]])
        yield from islice(study.new_points(rows[order]), 1)

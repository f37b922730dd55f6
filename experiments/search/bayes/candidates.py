"""Maximises the acquisition function over a space with parameters of mixed types."""

import numpy as np

from experiments.search.bayes.surrogate import Surrogate
from experiments.search.cube import Array


def best_first(surrogate: Surrogate, rng: np.random.Generator, *, exploits: bool = False) -> Array:
    """Random candidates and neighbours of the best runs, refined by local search.

    If it `exploits`, they are ordered by their expected result alone.
    """
    cube, leaders = surrogate.cube, surrogate.leaders

    def score(rows: Array) -> Array:
        return -surrogate.expected(cube.mask(rows)) if exploits else surrogate.score(rows)

    rows = np.vstack(
        [
            cube.snap(surrogate.geometry.from_log_scale(rng.random((400, cube.width)))),
            neighbours(surrogate, leaders, 200, (0.01, 0.3), rng),
            neighbours(surrogate, leaders[:1], 100, (0.001, 0.1), rng),
        ]
    )
    scores = score(rows)
    for reach in np.geomspace(0.2, 0.006, 7):
        children = neighbours(
            surrogate, rows[np.argsort(-scores)[:4]], 100, (reach / 4, reach), rng
        )
        rows, scores = np.vstack([rows, children]), np.append(scores, score(children))
    return rows[np.argsort(-scores)]


def neighbours(
    surrogate: Surrogate,
    parents: Array,
    count: int,
    reach: tuple[float, float],
    rng: np.random.Generator,
) -> Array:
    """Copies of the parents, each moved in some of its columns by a distance within `reach`."""
    cube, geometry = surrogate.cube, surrogate.geometry
    rows = geometry.to_log_scale(parents)[rng.integers(len(parents), size=count)]
    rows = np.where(np.isnan(rows), rng.random(rows.shape), rows)
    distance = np.exp(rng.uniform(np.log(reach[0]), np.log(reach[1]), size=(count, 1)))
    moving = rng.random(rows.shape) < rng.uniform(1 / cube.width, 1, size=(count, 1))
    moved = rows + distance * rng.standard_normal(rows.shape) * (moving & cube.ordered)
    # A short move never leaves a level, so columns that have levels also jump.
    has_levels = (cube.levels > 0) | ~cube.ordered
    jumping = has_levels & (rng.random(rows.shape) < 0.7 / max(has_levels.sum(), 2))
    next_level = rows + rng.choice([-1, 1], rows.shape) / np.maximum(cube.levels, 1)
    jumped = np.where(cube.ordered, next_level, rng.random(rows.shape))
    return cube.snap(geometry.from_log_scale(np.where(jumping, jumped, moved)))

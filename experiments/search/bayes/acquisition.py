"""Finds the rows of the cube that a score likes best."""

from collections.abc import Callable

import numpy as np
from scipy.special import erfcx, ndtr

from experiments.search.cube import Array, Cube

Score = Callable[[Array], Array]


def log_expected_improvement(mean: Array, deviation: Array, best: float) -> Array:
    """In a form that still ranks points where the improvement itself would round to 0."""
    z = np.maximum((best - mean) / deviation, -1e5)
    above, below = np.maximum(z, -1), np.minimum(z, -1)
    direct = np.log(above * ndtr(above) + np.exp(-(above**2) / 2) / np.sqrt(2 * np.pi))
    ratio = -below * np.sqrt(np.pi / 2) * erfcx(-below / np.sqrt(2))
    tail = np.log1p(-ratio) - below**2 / 2 - np.log(2 * np.pi) / 2
    scores: Array = np.log(deviation) + np.where(z > -1, direct, tail)
    return scores


def mutate(
    cube: Cube, parents: Array, count: int, widths: tuple[float, float], rng: np.random.Generator
) -> Array:
    """Neighbours of the parents, at distances spread between the two widths."""
    rows = parents[rng.integers(len(parents), size=count)]
    width = np.exp(rng.uniform(*np.log(widths), size=(count, 1)))
    moving = rng.random(rows.shape) < rng.uniform(1 / cube.width, 1, size=(count, 1))
    steps = width * rng.standard_normal(rows.shape) * (moving & cube.ordered)
    # A small step never leaves a level, so listed values also jump.
    jumping = (cube.levels > 0) & (rng.random(rows.shape) < 0.7 / max((cube.levels > 0).sum(), 2))
    hops = rng.choice([-1, 1], rows.shape) / np.maximum(cube.levels, 1)
    jumped = np.where(cube.ordered, rows + hops, rng.random(rows.shape))
    return cube.snap(np.where(jumping, jumped, rows + steps))


def climb(cube: Cube, score: Score, rows: Array, rng: np.random.Generator, rounds=7) -> Array:
    """The rows and the better ones found near them, best first."""
    scores = score(rows)
    for width in np.geomspace(0.2, 0.006, rounds):
        leaders = rows[np.argsort(-scores)[:4]]
        children = mutate(cube, leaders, 100, (width / 4, width), rng)
        rows, scores = np.vstack([rows, children]), np.append(scores, score(children))
    return rows[np.argsort(-scores)]

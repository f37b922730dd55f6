"""Bayesian optimisation with a Gaussian process. docs/search.md describes the whole."""

import math
from collections.abc import Iterator

import numpy as np

from experiments.search.bayes.candidates import best_first, neighbours
from experiments.search.bayes.surrogate import Surrogate
from experiments.search.bayes.threads import one_blas_thread
from experiments.search.cube import Array, Params
from experiments.search.study import Observations, Study

# These bound the time and memory of one call, which grow with the cube of the number of points.
_RESULTS = 250
_PAIRS_TIMES_COLUMNS = 4_000_000
_IN_FLIGHT = 200
_CHOSEN_ONE_BY_ONE = 100
# Only a point that was run is recommended. Under noise the score avoids points that the model knows
# well, so every fifth one, from so many results on, is where it expects the best result.
_EXPLOIT_EVERY, _EXPLOIT_FROM = 5, 15


def _modelled(study: Study) -> Observations:
    limit = min(_RESULTS, math.isqrt(_PAIRS_TIMES_COLUMNS // study.cube.width))
    seen = study.observations
    # Repeats show the noise directly, so each stays a result of its own while there is room.
    return (seen if len(seen.values) <= limit else seen.averaged()).subsample(limit, study.rng)


def expected_values(study: Study) -> Array:
    """For each run that has ended, a number that orders the points by their expected result."""
    observations = _modelled(study)
    if not observations.has_distinct_values:
        return np.zeros(len(study.observations.values))
    with one_blas_thread():
        return Surrogate(study.cube, observations).expected(study.observations.rows)


def propose(study: Study) -> Iterator[Params]:
    observations = _modelled(study)
    if not observations.has_distinct_values:
        return
    with one_blas_thread():
        surrogate = Surrogate(study.cube, observations)
        surrogate.expect(study.unfinished()[-_IN_FLIGHT:])
    for _ in range(_CHOSEN_ONE_BY_ONE):
        is_turn = (study.tried + len(study.batch)) % _EXPLOIT_EVERY == 0
        exploits = is_turn and surrogate.is_noisy and observations.results >= _EXPLOIT_FROM
        with one_blas_thread():
            rows = best_first(surrogate, study.rng, exploits=exploits)
            params = next(study.new_points(rows), None)
            if params is None:
                return
            surrogate.expect(study.cube.encode_all([params]))
        yield params
    yield from study.new_points(
        neighbours(surrogate, surrogate.leaders, study.wanted, (0.03, 0.5), study.rng)
    )

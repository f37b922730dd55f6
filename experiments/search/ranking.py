"""Orders the points that were tried by what a model expects of them, as a score is partly luck."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from experiments.search.bayes import expected_values
from experiments.search.cube import Params, UnitCube
from experiments.search.study import Study

History = Iterable[tuple[Mapping[str, Any], float | None]]

MIN_POINTS = 8  # with fewer, noise cannot be told from the parameters' effects


def recommend(space: Mapping[str, Any], history: History) -> Params:
    """The parameters of the point in `history` that is lowest in expectation.

    The arguments are those of `suggest`. Raises ValueError if no run has a finite result.
    """
    runs = list(history)
    if not (places := rank(space, runs)):
        raise ValueError("No run in the history has a finite result at a point of this space.")
    return UnitCube(space).own(runs[places[0]][0])


def rank(space: Mapping[str, Any], history: History) -> list[int]:
    """The places in `history` of the runs with a finite result, the best point's first."""
    study = Study(UnitCube(space), history, count=0, seed=0, design_size=0)
    seen = study.observations
    expected = means = seen.means()
    has_result = np.isfinite(seen.values)
    if len(np.unique(seen.points[has_result])) >= MIN_POINTS:
        expected = expected_values(study)
    # A warm start may have brought points from beyond the bounds.
    is_outside = (np.abs(seen.rows - 0.5) > 0.5 + 1e-9).any(axis=1)
    order = np.lexsort((seen.values, means, expected, np.isnan(means), is_outside))
    return [int(place) for place in seen.places[order[has_result[order]]]]

"""The table of search methods, and what all of them promise."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain
from typing import Any

from experiments.search import bayes, genetic, grid, random, tpe
from experiments.search.cube import Params, UnitCube
from experiments.search.design import DEFAULT_DESIGN_SIZE, after_design
from experiments.search.study import Study

# A method yields points, best first, for as long as it is asked. It may repeat itself or run dry.
METHODS: dict[str, Callable[[Study], Iterator[Params]]] = {
    "bayes": after_design(bayes.propose),
    "tpe": after_design(tpe.propose),
    "genetic": after_design(genetic.propose),
    "random": random.propose,
    "grid": grid.propose,
}


def suggest(
    space: Mapping[str, Any],
    history: Iterable[tuple[Mapping[str, Any], float | None]],
    count: int,
    seed: int,
    method: str = "bayes",
    *,
    design_size: int | None = None,
) -> list[Params]:
    """At most `count` new points that minimise; fewer only when the space has no more.

    In `history`, None marks a run in flight, and NaN or an infinity a failed one.
    """
    if method not in METHODS:
        raise ValueError(f"There is no search method {method!r}. Use one of {', '.join(METHODS)}.")
    size = DEFAULT_DESIGN_SIZE if design_size is None else design_size
    if count < 0 or size < 0:
        raise ValueError("count and design_size cannot be negative.")
    study = Study(UnitCube(space), history, count, seed, size)
    proposals = chain(METHODS[method](study), random.propose(study))
    while study.wanted and (params := next(proposals, None)) is not None:
        study.add(params)
    return study.batch

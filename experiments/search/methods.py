"""Runs a search method, and guarantees new points that lie in the space."""

from collections.abc import Iterable, Mapping
from importlib import import_module
from itertools import chain
from typing import Any

from experiments.search import random
from experiments.search.cube import Params, UnitCube
from experiments.search.design import DEFAULT_DESIGN_SIZE, Method, after_design
from experiments.search.study import Study
from experiments.spec.search import METHODS as METHODS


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
    propose: Method = import_module(f"{__package__}.{method}").propose
    if METHODS[method].adaptive:
        propose = after_design(propose)
    proposals = chain(propose(study), random.propose(study))
    while study.wanted and (params := next(proposals, None)) is not None:
        study.add(params)
    return study.batch

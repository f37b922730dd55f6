"""Which parameters mattered: a Kruskal-Wallis test of each one against the runs' ranking.

Runs are grouped by the parameter's value, so an optimum in the middle of a range is found as well
as a trend. Ranks keep one diverged run from deciding the result, and let failures count as worst.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from experiments.queries.parameter_columns import ParameterColumn

MIN_RUNS = 10
MAX_GROUPS = 10
SIGNIFICANCE = 0.05
BLOCK = 10  # consecutive runs of an adaptive search that are ranked against each other


@dataclass(frozen=True)
class Effect:
    name: str
    share: float  # of the variance of the ranks, less what chance would explain
    p_value: float  # Bonferroni-corrected for the number of parameters
    significant: bool
    runs: int


def effects(
    columns: Sequence[ParameterColumn],
    scores: Sequence[float],
    run_order: Sequence[int] | None = None,
) -> list[Effect]:
    """Strongest first. Less is a better score, and infinity is a failure.

    A parameter that too few runs have, or whose values hardly repeat as categories, is left out.

    An adaptive search gives `run_order`. Its later runs are both better and closer together, which
    makes an idle parameter look important. So an effect must also show among neighbouring runs.
    """
    ranked = np.array(scores, float)
    tests = [(column, found) for column in columns if (found := _test(column, ranked))]
    results = []
    local = None if run_order is None else _ranks_within_blocks(ranked, run_order)
    for column, (share, chance, runs) in tests:
        if local is not None:
            among_neighbours = _test(column, local)
            chance = max(chance, among_neighbours[1]) if among_neighbours else 1.0
        corrected = min(chance * len(tests), 1.0)
        results.append(Effect(column.name, share, corrected, corrected < SIGNIFICANCE, runs))
    return sorted(results, key=lambda effect: -effect.share)


def _ranks_within_blocks(
    scores: NDArray[np.float64], run_order: Sequence[int]
) -> NDArray[np.float64]:
    """Each score's quantile among the runs that were proposed at about the same time."""
    quantiles = np.empty(len(scores))
    for block in np.array_split(np.argsort(run_order), max(len(scores) // BLOCK, 1)):
        own = scores[block]
        quantiles[block] = ((own[:, None] > own).mean(1) + (own[:, None] >= own).mean(1)) / 2
    return quantiles


def _test(column: ParameterColumn, scores: NDArray[np.float64]) -> tuple[float, float, int] | None:
    values = np.array(column.values, float)
    active = ~np.isnan(values)
    values, scores = values[active], scores[active]
    if len(scores) < MIN_RUNS or len(set(scores)) < 2:
        return None
    labels = values if column.scale == "category" else _bins(values)
    groups = [scores[labels == label] for label in np.unique(labels)]
    if not 2 <= len(groups) <= len(scores) / 2:
        return None
    from scipy.stats import kruskal  # here, so that starting a process need not load SciPy

    result = kruskal(*groups)
    share = (result.statistic - len(groups) + 1) / (len(scores) - len(groups))
    return float(np.clip(share, 0, 1)), float(result.pvalue), len(scores)


def _bins(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Quantile bins. Equal values go in the same bin."""
    count = min(round(math.sqrt(len(values) / 1.5)), MAX_GROUPS)
    levels, places, uses = np.unique(values, return_inverse=True, return_counts=True)
    if len(levels) <= count:
        return values
    middles = (np.cumsum(uses) - uses / 2) / len(values)
    return np.asarray(np.floor(middles * count)[places])

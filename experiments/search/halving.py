"""Asynchronous successive halving: which live runs are too far behind to be worth finishing."""

from collections.abc import Collection, Iterator, Mapping

import numpy as np
from numpy.typing import ArrayLike, NDArray

Curve = tuple[ArrayLike, ArrayLike]  # steps, and the values to minimise


def runs_to_stop(
    curves: Mapping[int, Curve], live: Collection[int], *, min_step: int, factor: int
) -> dict[int, str]:
    """The live runs to stop, each with the reason.

    Runs are compared at the steps min_step, min_step * factor, and so on. A run is judged at the
    last such rung that it and at least `factor - 1` others have reached, and goes on if it is in
    the best `1 / factor` of them. `curves` should hold the runs that have ended too.
    """
    if min_step < 1 or factor < 2:
        raise ValueError("min_step must be at least 1, and factor at least 2.")
    scores: dict[int, dict[int, float]] = {}
    for run, curve in curves.items():
        for rung, value in _at_rungs(curve, min_step, factor):
            scores.setdefault(rung, {})[run] = value

    reasons = {}
    unjudged = set(live)
    for rung, reached in sorted(scores.items(), reverse=True):
        ranking = np.sort(list(reached.values()))
        if len(ranking) < factor:
            # Too few to stop a run, but enough to show that one has recovered from a slow start.
            if ranking[0] < ranking[-1]:
                unjudged -= {run for run, value in reached.items() if value == ranking[0]}
            continue
        kept = -(-len(ranking) // factor)
        for run in unjudged & reached.keys():
            # Runs that tie share the better place.
            ahead = int(np.searchsorted(ranking, reached[run]))
            if ahead >= kept or (ahead and reached[run] == np.inf):
                reasons[run] = _reason(rung, reached[run], ahead, len(ranking), kept)
        unjudged -= reached.keys()
    return dict(sorted(reasons.items()))


def _at_rungs(curve: Curve, min_step: int, factor: int) -> Iterator[tuple[int, float]]:
    """The latest value at or before each rung that the curve has reached."""
    steps: NDArray[np.float64] = np.asarray(curve[0], dtype=float)
    order = np.argsort(steps, kind="stable")
    steps, values = steps[order], np.asarray(curve[1], dtype=float)[order]
    rung = min_step
    while len(steps) and rung <= min(steps[-1], 2.0**63):
        known = int(np.searchsorted(steps, float(rung), side="right"))
        # A value from before the last rung would make a run that logs seldom look slow.
        if known and (rung == min_step or steps[known - 1] > rung // factor):
            value = float(values[known - 1])
            yield rung, value if np.isfinite(value) else np.inf
        rung *= factor


def _reason(rung: int, value: float, ahead: int, total: int, kept: int) -> str:
    if value == np.inf:
        return f"At step {rung:,} its objective was not a finite number."
    survivors = "the best goes" if kept == 1 else f"the best {kept} go"
    return f"At step {rung:,} it was behind {ahead} of {total} runs, and only {survivors} on."

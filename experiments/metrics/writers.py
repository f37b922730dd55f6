"""Of one run's curves of one metric, which are different writers' and which are copies.

A writer is a rank, a federated node or a metrics file or directory. `queries.values` has the same
rule in SQL.
"""

import math
import statistics
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from experiments.models import Series
from experiments.readers.kinds import PRECEDENCE
from experiments.readers.points import Points

_Curve = TypeVar("_Curve", Series, Any)  # a series, or a named row of its fields


def order(series: Series) -> tuple[int, bool, int, str, str]:
    """A file before a log, nodes before the process that reports for them, then by rank."""
    place = PRECEDENCE[series.kind]
    return place, series.rank is not None, series.rank or 0, series.origin, series.tag


def distinct(series: Sequence[_Curve]) -> list[_Curve]:
    """One curve for each writer of the latest attempt. Of copies, the first given is kept."""
    latest = max((one.attempt for one in series), default=0)
    forms: dict[int | None, tuple[str, str]] = {}  # by rank, the kind and name that were taken
    logs: dict[int | None, str] = {}  # by rank, the origin of the log that was taken
    taken = []
    for one in series:
        if one.attempt != latest:
            continue
        # A curve of no known rank may be a copy of any rank's.
        if forms and (None in forms) != (one.rank is None):
            continue
        # A rank may print one number to standard output and, rounded, to standard error.
        is_of_log = one.kind == Series.Kind.PRINTED and one.rank is not None
        if is_of_log and logs.setdefault(one.rank, one.origin) != one.origin:
            continue
        if forms.setdefault(one.rank, (one.kind, one.name)) == (one.kind, one.name):
            taken.append(one)
    return taken


def mean(values: Sequence[float]) -> float:
    """Exact, so that ranks that agree on 0.1 give 0.1."""
    return statistics.mean(values) if all(map(math.isfinite, values)) else sum(values)


def mean_curve(
    curves: Sequence[Points], *, ended: bool
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """Steps, and at each the mean of the writers' latest values. Each curve is in order of step.

    Until the run has ended, the mean goes only as far as every writer has come.
    """
    if len(curves) == 1:
        return curves[0]["step"], curves[0]["value"]
    curves = [one for one in curves if len(one)]
    steps = np.unique(np.concatenate([one["step"] for one in curves] or [np.zeros(0, np.int64)]))
    total = np.zeros(len(steps))
    known = np.ones(len(steps), bool)
    with np.errstate(all="ignore"):
        for one in curves:
            latest = one["step"].searchsorted(steps, "right") - 1
            total += one["value"][latest] / len(curves)
            known &= (latest >= 0) & (ended | (steps <= one["step"][-1]))
    return steps[known], total[known]

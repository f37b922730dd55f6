"""The curves that stand for each run when several runs share a chart."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from experiments.metrics import scalars, writers
from experiments.metrics.downsampling import downsample
from experiments.models import Run, Series
from experiments.readers.points import POINT, Points

MAX_CURVES = 4  # of one run and tag, such as Keras's train/ and validation/
MAX_AVERAGED_POINTS = 500_000  # for one mean; longer series are downsampled first


@dataclass(frozen=True)
class OverlayCurve:
    run: int
    source: str
    count: int
    points: Points


def curves(
    runs: Sequence[Run], tag: str, limit: int, low: int | None = None, high: int | None = None
) -> list[OverlayCurve]:
    """Ranks and nodes are combined as they are for the objective: by default, their mean."""
    groups = list(_writers(runs, tag))
    single = dict(scalars.read([it[0] for _, it in groups if len(it) == 1], limit, low, high))
    found = []
    for run, group in groups:
        if len(group) == 1:
            source, points = group[0].source, single[group[0]]
        else:
            source = f"{group[0].name}, mean of {len(group)}"
            points = downsample(_mean(run, group, low, high), limit)
        found.append(OverlayCurve(run.pk, source, max(it.count for it in group), points))
    return found


def _writers(runs: Sequence[Run], tag: str) -> Iterator[tuple[Run, list[Series]]]:
    """For each run and each name that the tag has in it, the series to combine."""
    by_run = defaultdict[int, dict[str, list[Series]]](dict)
    for series in sorted(scalars.shown(runs).filter(tag=tag), key=writers.order):
        by_run[series.run_id].setdefault(series.name, []).append(series)
    for run in runs:
        for same_name in list(by_run[run.pk].values())[:MAX_CURVES]:
            distinct = writers.distinct(same_name)
            yield run, distinct[:1] if run.experiment.spec.objective.across == "first" else distinct


def _mean(run: Run, group: list[Series], low: int | None, high: int | None) -> Points:
    is_short = sum(it.count for it in group) <= MAX_AVERAGED_POINTS
    limit = 0 if is_short else MAX_AVERAGED_POINTS // len(group)
    each = [points for _, points in scalars.read(group, limit, low, high)]
    steps, values = writers.mean_curve(each, ended=run.finished)
    points = np.zeros(len(steps), POINT)
    points["step"], points["value"] = steps, values
    return points

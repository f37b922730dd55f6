"""For how long a run had been running when it wrote each point."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from django.db.models import Min
from numpy.typing import NDArray

from experiments.metrics import scalars
from experiments.models import Attempt, Experiment, Run, Series
from experiments.readers.points import Points


@dataclass(frozen=True)
class RunClock:
    spans: list[tuple[float, float]]  # from each attempt's start to its end
    printed_offset: float  # the portal times printed points as it reads them

    def seconds(self, series: Series, points: Points) -> NDArray[np.float64]:
        """Without the waits between attempts."""
        times = points["time"] + self.printed_offset * (series.kind == Series.Kind.PRINTED)
        spent = [times.clip(start, end) - start for start, end in self.spans]
        return np.asarray(np.sum(spent, axis=0)).round(3)


def has_times(series: Series) -> bool:
    """Not if its points carry none, and were all read at once."""
    return series.count < 2 or series.last_time > series.first_time


def of_runs(runs: Sequence[Run]) -> dict[int, RunClock]:
    """An imported run, whose start is not known, counts from its first point."""
    timed = [run for run in runs if run.experiment.origin != Experiment.Origin.IMPORTED]
    attempts = Attempt.objects.filter(run__in=timed).exclude(started_at=None).order_by("number")
    spans = defaultdict(list)
    for attempt in attempts.only("run", "started_at", "ended_at", "cut_off_at"):
        assert attempt.started_at
        end = attempt.ran_until.timestamp() if attempt.ran_until else np.inf
        spans[attempt.run_id].append((attempt.started_at.timestamp(), end))
    others = scalars.shown([run for run in runs if run.pk not in spans]).order_by()
    first = dict(others.values_list("run").annotate(Min("first_time")))
    return {
        run.pk: RunClock(spans[run.pk], run.clock_offset.total_seconds())
        if run.pk in spans
        else RunClock([(first.get(run.pk, 0), np.inf)], 0)
        for run in runs
    }

"""One run's value of the metric that its experiment is ranked by."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

from django.db.models import QuerySet, prefetch_related_objects

from experiments.metrics import deduplication, writers
from experiments.models import Experiment, Run, Series
from experiments.models.states import RunState
from experiments.objective import choice
from experiments.objective.choice import Fit
from experiments.readers.kinds import BY_SERIES_KIND, Writing
from experiments.spec import Objective
from experiments.spec.directions import RESULT, Goal

BATCH = 500  # runs
RUNNER_METRICS = ("val_loss", "loss")  # one of which CANDLE's runner prints as its result


@dataclass(frozen=True)
class Rule:
    """An objective whose metric has been chosen."""

    metric: str
    goal: Goal
    pick: str
    across: str
    least_fit: Fit = Fit.TRAINING
    or_result: bool = False  # a `result:` line gives this metric

    @classmethod
    def choosing(cls, objective: Objective, names: Iterable[str]) -> Self:
        metric = choice.choose(objective, names) or objective.metric or ""
        return cls(metric, choice.goal_of(objective, metric), objective.pick, objective.across)

    @classmethod
    def of(cls, experiment: Experiment) -> Self:
        objective, metric = experiment.spec.objective, experiment.objective_metric
        is_fixed = experiment.objective_status == Experiment.ObjectiveStatus.FIXED
        return cls(
            metric,
            "max" if experiment.objective_goal == "max" else "min",
            objective.pick,
            objective.across,
            least_fit=Fit.GROUPED if is_fixed else Fit.TRAINING,
            or_result=bool(metric) and metric == experiment.result_metric,
        )


def score(objective: Objective | Rule, value: float | None) -> float | None:
    """The value as something to minimise, or None if it is of no use."""
    if value is None or not math.isfinite(value):
        return None
    return value if objective.goal == "min" else -value


def names(experiment: Experiment, run: Run, series: Sequence[Series]) -> set[str]:
    """The metrics that a run has reported."""
    found = {one.name for one in series if one.count}
    repeats_a_curve = experiment.spec.candle and any(
        one.kind == Series.Kind.LINES and one.name in RUNNER_METRICS for one in series
    )
    if run.printed_result and (experiment.result_metric or not repeats_a_curve):
        found.add(experiment.result_metric or RESULT)
    return found


def curves(rule: Rule, series: Iterable[Series]) -> list[Series]:
    """Those of one run's series that give the metric: one for each rank, node or other writer."""
    found = writers.distinct(_fitting(rule, series))
    return found[:1] if rule.across == "first" else found


def by_writer(rule: Rule, series: Iterable[Series]) -> dict[Series, float]:
    """The value of every writer, the first one first."""
    fitting = _fitting(rule, series)
    return {one: _pick(rule, one, fitting) for one in writers.distinct(fitting)}


def value(rule: Rule, run: Run, series: Sequence[Series]) -> float | None:
    values = list(by_writer(rule, series).values())
    if run.printed_result and (rule.metric == RESULT or (rule.or_result and not values)):
        of_ranks = [float(one.text) for one in run.rank_results.all()]
        values = of_ranks if len(of_ranks) > 1 else [float(run.printed_result)]
    if not values:
        return None
    return values[0] if rule.across == "first" else writers.mean(values)


def measure(run: Run, objective: Objective) -> float | None:
    """The run's objective, were it the only run of its experiment."""
    series = list(run.series.all())
    return value(Rule.choosing(objective, names(run.experiment, run, series)), run, series)


def ranked(experiment: Experiment) -> QuerySet[Run]:
    """Its runs that ended in a way that gives an objective."""
    return experiment.runs.filter(state__in=(RunState.SUCCEEDED, RunState.STOPPED))


def with_curves(rule: Rule, runs: QuerySet[Run]) -> Iterator[tuple[Run, list[Series]]]:
    """Each run with those of its series that may give the metric."""
    known = Series.objects.filter(run__in=runs).order_by().values_list("name", flat=True).distinct()
    return with_series(runs, [name for name in known if choice.fit(name, rule.metric)])


def with_series(runs: QuerySet[Run], only: Collection[str]) -> Iterator[tuple[Run, list[Series]]]:
    every = list(runs)
    for start in range(0, len(every), BATCH):
        batch, by_run = every[start : start + BATCH], defaultdict(list)
        prefetch_related_objects([run for run in batch if run.printed_result], "rank_results")
        for one in Series.objects.filter(run__in=batch, name__in=only):
            by_run[one.run_id].append(one)
        yield from ((run, by_run[run.pk]) for run in batch)


def _fitting(rule: Rule, series: Iterable[Series]) -> list[Series]:
    """The best suited first."""
    usable = (one for one in series if one.count and not deduplication.is_remainder(one))
    fits = {one: fit for one in usable if (fit := choice.fit(one.name, rule.metric))}
    least = max(rule.least_fit, min(max(fits.values(), default=Fit.NONE), Fit.TRAINING))

    most = max((one.count for one in fits if fits[one] >= least), default=0)
    shows_curves = not all(one.hidden for one in fits)

    def preference(one: Series) -> tuple[object, ...]:
        # The last checkpoint may be from before the end of training.
        is_behind = BY_SERIES_KIND[one.kind].writing is Writing.SNAPSHOT and one.count < most
        # A duplicate yields to the curve that is shown, however that one is spelt.
        is_copy = one.hidden and (shows_curves or one.kind == Series.Kind.PRINTED)
        fit = min(fits[one], Fit.TRAINING) if is_copy else fits[one]
        return is_behind, -fit, is_copy, *writers.order(one)

    return sorted((one for one in fits if fits[one] >= least), key=preference)


def _pick(rule: Rule, series: Series, fitting: Sequence[Series]) -> float:
    if rule.pick == "last":
        return series.last
    # A run that went on from a checkpoint may have written each attempt to a new directory.
    earlier = (
        one
        for one in fitting
        if (one.kind, one.name, one.rank) == (series.kind, series.name, series.rank)
        and one.attempt < series.attempt
        and one.first_step < series.first_step
    )
    parts = [series, *earlier]
    ends = [one.low if rule.goal == "min" else one.high for one in parts]
    finite = [it for it in ends if it is not None]
    return (min if rule.goal == "min" else max)(finite, default=math.nan)

"""A sparkline for each experiment: one run's objective metric, or else its loss."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from django.db.models import Q

from experiments.metrics import chunk_summaries, store, writers
from experiments.models import Experiment, Series
from experiments.objective import choice, measuring
from experiments.objective.measuring import Rule
from experiments.readers.points import Points
from experiments.spec import Objective

POINTS = 40
WIDTH, HEIGHT = 100, 24  # of the viewBox in sparkline.html


@dataclass(frozen=True)
class Sparkline:
    tag: str
    last: float
    points: str  # of an SVG polyline


def sparklines(pairs: Sequence[tuple[Experiment, int | None]]) -> dict[int, Sparkline]:
    """By experiment id. Each pair is an experiment and the id of the run to draw."""
    wanted = {run: it.objective_metric for it, run in pairs if run}
    # A run can have thousands of series, and one for each of hundreds of ranks.
    likely = Q(tag__icontains="loss") | Q(name__in=set(wanted.values()))
    by_run: defaultdict[int, list[Series]] = defaultdict(list)
    for one in store.visible(wanted).filter(likely, Q(rank=None) | Q(rank=0)):
        by_run[one.run_id].append(one)
    chosen = [_choose(wanted[run], series) for run, series in by_run.items()]
    points = chunk_summaries.read(chosen, POINTS)
    same_name = defaultdict(list)
    for one in store.visible(by_run).filter(name__in={it.name for it in chosen}):
        same_name[one.run_id, one.name].append(one)
    return {
        it.experiment_id: Sparkline(
            it.name, _last(same_name[it.run_id, it.name] or [it]), polyline(points[it.pk])
        )
        for it in chosen
    }


def _choose(metric: str, series: list[Series]) -> Series:
    for name in (metric, choice.choose(Objective(), {one.name for one in series}) or ""):
        if found := measuring.curves(Rule(name, "min", "last", "first"), series):
            return found[0]
    return series[0]


def _last(series: list[Series]) -> float:
    return writers.mean([one.last for one in writers.distinct(sorted(series, key=writers.order))])


def polyline(points: Points) -> str:
    points = points[np.isfinite(points["value"])]
    if len(points) < 2:
        return ""
    xs, ys = WIDTH * _normalise(points["step"]), HEIGHT * (1 - _normalise(points["value"]))
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(xs.tolist(), ys.tolist(), strict=True))


def _normalise(values: np.ndarray) -> np.ndarray:
    """From 0 to 1, or 0.5 if they are all the same."""
    halves = values / 2  # whose span cannot overflow
    span = np.ptp(halves)
    return (halves - halves.min()) / span if span else np.full(len(values), 0.5)

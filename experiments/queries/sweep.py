"""The analysis of an experiment's ended runs. Large experiments are sampled, to bound the time."""

import json
import math
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import islice
from typing import Any

import numpy as np
from django.db.models import BigIntegerField, QuerySet
from django.db.models.functions import Cast

from experiments.models import Experiment, Run
from experiments.models.states import FINAL, RunState
from experiments.queries import parameter_columns
from experiments.queries.importance import MIN_RUNS, Effect, effects
from experiments.spec.search import METHODS

SAMPLE = 1000
BEST = 10  # shown even when the sample misses them
MAX_BEST_SO_FAR = 500
MAX_PARAMETERS = 100
# Runs are sampled by a multiplicative hash, since every nth run would follow a grid's period.
_HASH_MULTIPLIER = 2654435761  # 2**32 over the golden ratio


@dataclass(frozen=True)
class Point:
    id: int
    label: str
    state: str
    objective: float | None
    failed: bool  # it has no objective to rank by
    seconds: float  # from the submission to its end


@dataclass(frozen=True)
class Analysis:
    finished: bool
    metric: str | None
    goal: str
    total: int
    ended: int
    sampled: int
    runs: list[Point]
    best_so_far: list[Point]
    parameters: list[parameter_columns.ParameterColumn]
    more_parameters: bool
    importance: list[Effect]
    min_runs: int = MIN_RUNS


def analyse(experiment: Experiment) -> Analysis:
    spec = experiment.spec
    ended = experiment.runs.filter(state__in=FINAL).exclude(state=RunState.CANCELLED)
    count = ended.count()
    sample = _rows(_sample(ended, count))
    best = _rows(ended.exclude(score=None).order_by("score", "id")[:BEST])
    rows = list({row["id"]: row for row in [*sample, *best]}.values())

    params = [json.loads(row["params_json"]) for row in rows]
    varying = parameter_columns.varying(params, spec.search.space if spec.search else {})
    shown = list(islice(varying, MAX_PARAMETERS))
    # The best runs were picked by their score, so they stay out of the statistics.
    sampled_columns = [replace(column, values=column.values[: len(sample)]) for column in shown]
    scores = [math.inf if row["score"] is None else row["score"] for row in sample]
    is_adaptive = spec.search is not None and METHODS[spec.search.method].adaptive
    return Analysis(
        finished=experiment.finished,
        metric=experiment.objective_metric or None,
        goal=experiment.objective_goal,
        total=experiment.runs.count(),
        ended=count,
        sampled=len(sample),
        runs=[_point(row, experiment.created_at) for row in rows],
        best_so_far=[_point(row, experiment.created_at) for row in _best_so_far(ended)],
        parameters=shown,
        more_parameters=next(varying, None) is not None,
        importance=effects(
            sampled_columns, scores, [row["id"] for row in sample] if is_adaptive else None
        ),
    )


def _sample(runs: QuerySet[Run], count: int) -> QuerySet[Run]:
    """Spread evenly, and nearly the same from one reading to the next."""
    if count <= SAMPLE:
        return runs
    hashed = Cast("number", BigIntegerField()) * _HASH_MULTIPLIER % 2**32
    return runs.alias(hashed=hashed).order_by("hashed")[:SAMPLE]


def _best_so_far(runs: QuerySet[Run]) -> list[dict[str, Any]]:
    """The runs that beat all that had ended before them, out of every run and not the sample."""
    scored = runs.exclude(score=None).order_by("finished_at", "id")
    pairs = list(scored.values_list("id", "score"))
    lowest = np.minimum.accumulate(np.array([score for _, score in pairs], float))
    places = np.flatnonzero(lowest < np.append(np.inf, lowest[:-1]))
    if len(places) > MAX_BEST_SO_FAR:
        places = places[np.linspace(0, len(places) - 1, MAX_BEST_SO_FAR).round().astype(int)]
    return _rows(scored.filter(pk__in=[pairs[place][0] for place in places]))


def _rows(runs: QuerySet[Run]) -> list[dict[str, Any]]:
    fields = ("id", "label", "state", "objective_text", "score", "finished_at", "params_json")
    return [dict(row) for row in runs.values(*fields, "clock_offset")]


def _point(row: dict[str, Any], start: datetime) -> Point:
    return Point(
        id=row["id"],
        label=row["label"],
        state=row["state"],
        objective=float(row["objective_text"]) if row["objective_text"] else None,
        failed=row["score"] is None,
        seconds=max(
            ((row["finished_at"] or start) - row["clock_offset"] - start).total_seconds(), 0
        ),
    )

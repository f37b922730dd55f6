"""The analysis of an experiment's ended runs. Large experiments are sampled, to bound the time."""

import json
import math
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import islice
from typing import Any

import numpy as np
from django.db.models import BigIntegerField, F, Max, QuerySet
from django.db.models.functions import Cast

from experiments.models import Experiment, Run
from experiments.models.states import FINAL, RunState
from experiments.objective import standings
from experiments.queries import parallel_coordinates, parameter_columns
from experiments.queries.importance import MIN_RUNS, Effect, effects
from experiments.spec.search import METHODS

SAMPLE = 1000
BEST = 10  # shown even when the sample misses them
MAX_BEST_SO_FAR = 500
MAX_PARAMETERS = 100
# Runs are sampled by a multiplicative hash, since every nth run would follow a grid's period.
_HASH_MULTIPLIER = 2654435761  # 2**32 over the golden ratio

Rows = list[dict[str, Any]]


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
    best: int | None  # as the experiment is ranked, which in a search need not be the lowest
    parameters: list[parameter_columns.ParameterColumn]
    more_parameters: bool
    importance: list[Effect]
    parallel: list[parallel_coordinates.Axis]
    grouped: bool  # each point is then a group's mean, with the id of its best run
    min_runs: int = MIN_RUNS


def analyse(experiment: Experiment) -> Analysis:
    spec = experiment.spec
    count, sample, best, records = (_of_groups if experiment.grouped_over else _of_runs)(experiment)
    rows = list({row["id"]: row for row in [*sample, *best]}.values())

    params = [json.loads(row["params_json"]) for row in rows]
    varying = parameter_columns.varying(params, spec.search.space if spec.search else {})
    shown = list(islice(varying, MAX_PARAMETERS))
    # The best runs were picked by their score, so they stay out of the statistics.
    sampled_columns = [replace(column, values=column.values[: len(sample)]) for column in shown]
    scores = [math.inf if row["score"] is None else row["score"] for row in sample]
    is_adaptive = spec.search is not None and METHODS[spec.search.method].adaptive
    order = [row["id"] for row in sample] if is_adaptive else None
    importance = effects(sampled_columns, scores, order)
    points = [_point(row, experiment.created_at) for row in rows]
    return Analysis(
        finished=experiment.finished,
        metric=experiment.objective_metric or None,
        goal=experiment.objective_goal,
        total=experiment.runs.count(),
        ended=count,
        sampled=len(sample),
        runs=points,
        best_so_far=[_point(row, experiment.created_at) for row in records],
        best=best[0]["id"] if best else None,
        parameters=shown,
        more_parameters=next(varying, None) is not None,
        importance=importance,
        parallel=parallel_coordinates.axes(
            shown,
            [it.name for it in importance],
            experiment.objective_metric or "objective",
            [None if it.failed else it.objective for it in points],
        ),
        grouped=bool(experiment.grouped_over),
    )


def _of_runs(experiment: Experiment) -> tuple[int, Rows, Rows, Rows]:
    """How many have ended; a sample, the best ones, and the best so far."""
    ended = experiment.runs.filter(state__in=FINAL).exclude(state=RunState.CANCELLED)
    count, scored = ended.count(), ended.exclude(score=None)
    in_order = scored.order_by("finished_at", "id")
    pairs = list(in_order.values_list("id", "score"))
    records = [pairs[place][0] for place in _records([score or 0 for _, score in pairs])]
    best = standings.in_order(experiment, ended)[:BEST]
    return count, _rows(_sample(ended, count)), _rows(best), _rows(in_order.filter(pk__in=records))


def _of_groups(experiment: Experiment) -> tuple[int, Rows, Rows, Rows]:
    """As `_of_runs`, for the groups whose runs have all ended."""
    groups = [
        it
        for it in standings.Standings(experiment)[:]
        if not it.unfinished and any(run.state != RunState.CANCELLED for run in it.members)
    ]
    ends = experiment.runs.order_by().annotate(group=standings.GROUP).values_list("group")
    ended_at = dict(ends.annotate(at=Max(F("finished_at") - F("clock_offset"))))
    sign = -1 if experiment.objective_goal == "max" else 1
    scored = [it for it in groups if it.count]
    in_order = [it for it in scored if it.is_trusted] or scored[:1]
    in_order.sort(key=lambda it: (ended_at[it.number] or experiment.created_at, it.number))
    records = [in_order[place] for place in _records([sign * (it.mean or 0) for it in in_order])]
    sample = sorted(groups, key=lambda it: it.number * _HASH_MULTIPLIER % 2**32)[:SAMPLE]
    sample.sort(key=lambda it: it.number)
    settings = standings.settings([*sample, *scored[:BEST], *records])

    def rows(chosen: list[standings.Group]) -> Rows:
        return [
            {
                "id": it.best_run or it.runs[0],
                "label": it.label,
                "state": it.summary,
                "objective_text": "" if it.mean is None else repr(it.mean),
                "score": None if it.mean is None else sign * it.mean,
                "finished_at": ended_at[it.number],
                "params_json": json.dumps(settings[it.number]),
                "clock_offset": timedelta(),
            }
            for it in chosen
        ]

    return len(groups), rows(sample), rows(scored[:BEST]), rows(records)


def _sample(runs: QuerySet[Run], count: int) -> QuerySet[Run]:
    """Spread evenly, and nearly the same from one reading to the next."""
    if count <= SAMPLE:
        return runs
    hashed = Cast("number", BigIntegerField()) * _HASH_MULTIPLIER % 2**32
    return runs.alias(hashed=hashed).order_by("hashed")[:SAMPLE]


def _records(scores: list[float]) -> list[int]:
    """The places of the scores that beat all before them."""
    lowest = np.minimum.accumulate(np.array(scores, float))
    places = np.flatnonzero(lowest < np.append(np.inf, lowest[:-1]))
    if len(places) > MAX_BEST_SO_FAR:
        places = places[np.linspace(0, len(places) - 1, MAX_BEST_SO_FAR).round().astype(int)]
    return list(places)


def _rows(runs: QuerySet[Run]) -> Rows:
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

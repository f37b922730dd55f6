"""Which setting a search recommends. With noise, that of its best single score is partly luck."""

import math
from collections.abc import Collection, Iterable
from functools import lru_cache
from typing import Any

from django.db.models import Count, Max, Min

from experiments.models import Experiment, Run
from experiments.models.states import RunState
from experiments.objective.standings import Group, Standings
from experiments.spec import search_runs
from experiments.spec.groups import label_stem

MAX_RUNS_READ = 500  # of the best, and as many of the latest
EXACT_UP_TO = 200  # results; beyond them a running search is fitted again for each 5% more

History = list[tuple[dict[str, Any], float | None]]


def history(experiment: Experiment, runs: Iterable[Run]) -> History:
    """Its warm start and these runs, as `experiments.search` takes them."""
    found: History = [
        (params, math.nan if score is None else score) for params, score in experiment.prior
    ]
    return found + [(run.params, _search_score(run)) for run in runs]


def _search_score(run: Run) -> float | None:
    if not run.finished or run.state == RunState.CANCELLED:  # so its point is untested
        return None
    return math.nan if run.score is None else run.score


def leaders(experiment: Experiment, count: int) -> list[Run]:
    """The best run of each of the points that are best in expectation, best first."""
    from experiments.search import rank  # scipy is loaded only where a search runs

    assert experiment.spec.search
    ended = experiment.runs.exclude(finished_at=None)
    best = ended.exclude(score=None).order_by("score", "id")[:MAX_RUNS_READ]
    runs = {run.number: run for run in [*best, *ended.order_by("-number")[:MAX_RUNS_READ]]}
    ordered = [runs[number] for number in sorted(runs)]
    found: dict[str, Run] = {}
    for place in rank(experiment.spec.search.space, history(experiment, ordered)):
        if (own := place - len(experiment.prior)) >= 0:
            found.setdefault(label_stem(ordered[own].label), ordered[own])
    return list(found.values())[:count]


def to_confirm(experiment: Experiment, count: int) -> list[Run]:
    """The model's leaders. The best mean so far is among them, so that it is put to the test."""
    found = leaders(experiment, count)
    if count > 1 and found:
        best = _best_by_mean(experiment, Standings(experiment).numbers[:2])
        if not any(run.pk in best.runs for run in found):
            found[-1] = experiment.runs.get(pk=best.best_run or 0)
    return found


def _best_by_mean(experiment: Experiment, numbers: Collection[int]) -> Group:
    """Of these groups, whichever is recommended at present."""

    def order(group: Group) -> tuple[bool, float]:
        scores = [it.score for it in group.members if it.score is not None]
        return not group.is_trusted, sum(scores) / len(scores)

    return min((it for it in Standings(experiment).load(sorted(numbers)) if it.count), key=order)


def choose(experiment: Experiment) -> int | None:
    """The id of a run of the setting to use, or None where the groups' means decide."""
    if experiment.grouped_over:
        latest = experiment.runs.exclude(group_number=None).order_by("-number")[:MAX_RUNS_READ]
        confirming = [it for it in latest if search_runs.is_confirming(experiment.spec, it.params)]
        if not confirming:
            return None
        if confirmed := {it.group_number or 0 for it in confirming if it.score is not None}:
            return _best_by_mean(experiment, confirmed).best_run
    return next((run.pk for run in leaders(experiment, 1)), None)


def update(experiment: Experiment) -> None:
    """Store the recommendation. It fits a model, so call it outside any transaction.

    If runs have ended meanwhile, as when this worker stalled and was replaced, it is not stored.
    """
    ended = experiment.runs.exclude(finished_at=None).count()
    row = Experiment.objects.filter(pk=experiment.pk)
    unchanged = row.alias(ended=Count("runs__finished_at")).filter(ended=ended)
    unchanged.update(recommended_run=choose(experiment))
    # An editor may have changed the objective or the groups during the fit.
    if (now := row.first()) and now.document != experiment.document:
        update(now)


def update_if_stale(experiment: Experiment) -> None:
    """`update`, unless this process has done so for the same results."""
    now = experiment.runs.aggregate(
        runs=Count("pk"),
        ended=Count("finished_at"),
        last=Max("finished_at"),
        best=Min("score"),
        worst=Max("score"),
    )
    if now["best"] is None:
        return
    if now["runs"] > now["ended"] > EXACT_UP_TO:
        now = {"ended": int(math.log(now["ended"], 1.05))}
    _update_once(experiment, experiment.key, *now.values())


@lru_cache(maxsize=256)
def _update_once(experiment: Experiment, *state: object) -> None:
    update(experiment)

"""Advance each search: stop runs far behind, propose the next ones, and confirm the best."""

import logging
import math

from django.db.models import Q, QuerySet

from experiments.engine import account_queue
from experiments.engine.lease import Cycle
from experiments.jobscript.site import Site
from experiments.metrics import store, writers
from experiments.models import Event, EventKind, Experiment, Run, Series
from experiments.models.states import ExperimentState, Reason, RunState
from experiments.objective import measuring, recommendation
from experiments.objective.measuring import Rule
from experiments.services import transitions
from experiments.services.submission import add_runs
from experiments.spec import EarlyStopping, PlannedRun, Search, search_runs
from experiments.spec.directions import RESULT
from experiments.spec.groups import label_stem

MAX_RUNS_WITHOUT_RESULT = 10  # if the first so many give no objective, the search halts
NON_ADAPTIVE_METHODS = ("grid", "random")  # these need no results to go on

log = logging.getLogger(__name__)


def propose(cycle: Cycle) -> None:
    for experiment in cycle.experiments().filter(budget__gt=0, is_unreconciled=False):
        with cycle.isolate_errors(experiment), account_queue.fast_thread_switching():
            recommendation.update_if_stale(experiment)
        if not experiment.reason:
            with cycle.isolate_errors(experiment):
                _advance(cycle, experiment)


def _advance(cycle: Cycle, experiment: Experiment) -> None:
    search = experiment.spec.search
    assert search
    if search.early_stopping and experiment.pk in cycle.with_new_points:
        _stop_early(cycle, experiment, search.early_stopping)
    if example := _first_run_without_result(experiment, search):
        detail = f"{example.label}: {example.message}"
        _halt(cycle, experiment, f"None of the first runs gave an objective. {detail}")
        return
    made = experiment.runs.count()
    if experiment.state == ExperimentState.PAUSED or made >= experiment.budget:
        return
    live = experiment.runs.filter(finished_at=None).count()
    if left := search_runs.points_left(experiment.spec, experiment.budget, made):
        if count := min(_points_wanted(experiment, search, made, live), left):
            _propose_runs(cycle, experiment, search, count)
    elif not live:
        _confirm(cycle, experiment, search, made)


def _points_wanted(experiment: Experiment, search: Search, made: int, live: int) -> int:
    spec = experiment.spec
    repeats = spec.repeats or 1
    if search.method == "grid":
        return experiment.budget
    if search.asynchronous:
        batch = search.propose_points * repeats
        slots = Site.from_json(experiment.site).slots if spec.pack else batch
        return max(math.ceil(((spec.max_concurrent or slots) - live) / repeats), 0)
    design_left = search.design_size - len(experiment.prior) - made // repeats
    return 0 if live else max(design_left, search.propose_points)


def _propose_runs(cycle: Cycle, experiment: Experiment, search: Search, count: int) -> None:
    from experiments.search import suggest  # scipy is loaded only where a search runs

    runs = list(experiment.runs.all())
    try:
        with account_queue.fast_thread_switching():
            points = suggest(
                search.space,
                recommendation.history(experiment, runs),
                count,
                search.seed,
                search.method,
                design_size=search.design_size,
            )
    except Exception as error:  # the same history would fail again in every cycle
        log.exception("The search of experiment %s failed.", experiment.pk)
        _halt(cycle, experiment, f"The {search.method} method could propose no more runs: {error}")
        return
    if not (points or runs):
        _halt(cycle, experiment, "Its warm start already covers the whole space.")
        return
    tried = search_runs.count_points(run.label for run in runs)
    planned = [
        run
        for number, point in enumerate(points, tried + 1)
        for run in search_runs.for_point(experiment.spec, number, point)
    ]
    with cycle.write():
        if not _unchanged(cycle, experiment).exists():
            return
        add_runs(experiment, planned, first=len(runs) + 1)
        if not planned:
            _unchanged(cycle, experiment).update(budget=len(runs) + search.confirmation_runs)
            message = "Every point of the space has been tried."
            Event.record(experiment, EventKind.EXHAUSTED, message)
    cycle.schedule_next()


def _confirm(cycle: Cycle, experiment: Experiment, search: Search, made: int) -> None:
    """End the search by running its leaders again with new seeds."""
    spec, planned = experiment.spec, []
    with account_queue.fast_thread_switching():
        leaders = recommendation.to_confirm(experiment, search.confirm)
    for leader in leaders:
        repeats = experiment.runs.filter(label__startswith=f"{label_stem(leader.label)}-seed-")
        used = [spec.seed_parameter().value(run.params) for run in (leader, *repeats)]
        planned += search_runs.confirming(spec, PlannedRun(leader.label, leader.params), used)
    planned = planned[: experiment.budget - made]
    with cycle.write():
        if _unchanged(cycle, experiment).update(budget=made + len(planned)):
            add_runs(experiment, planned, first=made + 1)
    cycle.schedule_next()


def _unchanged(cycle: Cycle, experiment: Experiment) -> QuerySet[Experiment]:
    """Empty if somebody has cancelled or extended it while the model was fitted."""
    return cycle.experiments().filter(pk=experiment.pk, reason="", budget=experiment.budget)


def _first_run_without_result(experiment: Experiment, search: Search) -> Run | None:
    """The search's first run, if all of its first few runs ended without a result.

    Crashes end soonest, so this takes the first runs by number, not the first to end.
    """
    if experiment.runs.filter(score__isnull=False).exists():
        return None
    runs = experiment.runs.exclude(state=RunState.CANCELLED)
    if experiment.events.filter(kind__in=(EventKind.RERUN, EventKind.EXTEND)).exists():
        if search.method == "grid":  # its first runs are neighbours, and the rest may work
            return None
        runs = runs.filter(predates_reopening=False)
    count = max(min(search.design_size, MAX_RUNS_WITHOUT_RESULT), 3)
    count *= experiment.spec.repeats or 1
    first = list(runs[:count])

    def gave_no_result(run: Run) -> bool:
        if search.method in NON_ADAPTIVE_METHODS:
            return run.state in (RunState.FAILED, RunState.LOST)
        # A run that diverged has a NaN objective: that is a result, from which the search learns.
        return run.finished and not run.objective_text

    return first[0] if len(first) == count and all(map(gave_no_result, first)) else None


def _halt(cycle: Cycle, experiment: Experiment, message: str) -> None:
    with cycle.write():
        experiment.refresh_from_db()
        transitions.halt(experiment, Reason.HALTED, message)
    cycle.schedule_next()


def _stop_early(cycle: Cycle, experiment: Experiment, early: EarlyStopping) -> None:
    from experiments.search.halving import runs_to_stop

    running = experiment.runs.filter(state=RunState.RUNNING, stop_reason="")
    live = {run.pk: run for run in running}
    if any(search_runs.is_confirming(experiment.spec, run.params) for run in live.values()):
        return  # the leaders' means must be of whole runs
    rule = _expected_rule(experiment, running)
    run_series = measuring.with_curves(rule, experiment.runs.all())
    chosen = {
        run.pk: found for run, series in run_series if (found := measuring.curves(rule, series))
    }
    points = store.read_many(one for found in chosen.values() for one in found)
    curves = {}
    for pk, found in chosen.items():
        steps, values = writers.mean_curve([points[one.pk] for one in found], ended=pk not in live)
        curves[pk] = steps, values if rule.goal == "min" else -values
    if to_stop := runs_to_stop(curves, live, min_step=early.min_step, factor=early.factor):
        with cycle.write():
            # An editor may have changed the objective meanwhile.
            if Experiment.objects.get(pk=experiment.pk).spec.objective == experiment.spec.objective:
                for pk, why in to_stop.items():
                    live[pk].stop(Reason.EARLY_STOP, why)
        cycle.schedule_next()


def _expected_rule(experiment: Experiment, running: QuerySet[Run]) -> Rule:
    """The rule that will rank these runs when they end. It must be one with a curve."""
    metric, status = experiment.objective_metric, experiment.objective_status
    if status == Experiment.ObjectiveStatus.FIXED and metric != RESULT:
        return Rule.of(experiment)
    counted = Q(run__in=running) | Q(run__in=measuring.ranked(experiment))
    series = Series.objects.filter(counted, experiment=experiment, count__gt=0).order_by()
    names = series.values_list("name", flat=True).distinct()
    return Rule.choosing(experiment.spec.objective, names)

"""Storing runs' objectives, and ranking all runs again when the metric changes.

Callers hold the account's lock.
"""

import re
from collections.abc import Sequence

from experiments.metrics import chunks
from experiments.models import Event, EventKind, Experiment, Run, Series
from experiments.models.states import RunState
from experiments.objective import choice, measuring, warm_start
from experiments.objective.measuring import Rule
from experiments.spec.directions import RESULT

MAX_WRITERS_NAMED = 8

Status = Experiment.ObjectiveStatus

_REMARK = re.compile(r" ?(?:It has no objective, as it |Its objective is the )[^\n]*")


def record(run: Run) -> str:
    """Store the objective of a run that has ended. Returns a remark on it, or empty text."""
    experiment = Experiment.objects.defer("site", "prior", "notes").get(pk=run.experiment_id)
    if experiment.document == run.experiment.document:  # else an editor has just changed it
        experiment.spec = run.experiment.spec
    series = list(run.series.all())
    _switch_to_better_metric(experiment, measuring.names(experiment, run, series))
    remark = _measure(Rule.of(experiment), run, series)
    Run.objects.filter(pk=run.pk).update(objective_text=run.objective_text, score=run.score)
    return remark


def reported(experiment: Experiment) -> set[str]:
    """The metrics that its ranked runs have reported."""
    runs = measuring.ranked(experiment)
    series = Series.objects.filter(run__in=runs, count__gt=0).order_by()
    found = set(series.values_list("name", flat=True).distinct())
    with_results = runs.exclude(printed_result="")
    for run, its in measuring.with_series(with_results, measuring.RUNNER_METRICS):
        found |= measuring.names(experiment, run, its)
    return found


def rank_again(experiment: Experiment) -> None:
    """For when the curves of runs that have ended were changed."""
    adopt(experiment, reported(experiment))


def adopt(experiment: Experiment, names: set[str]) -> None:
    """Choose its metric among these, and measure its runs and its warm start by that."""
    objective = experiment.spec.objective
    chosen = Rule.choosing(objective, names)
    experiment.objective_metric, experiment.objective_goal = chosen.metric, chosen.goal
    experiment.objective_status = Status.SEEN if choice.choose(objective, names) else Status.UNSEEN
    rule = Rule.of(experiment)
    experiment.prior = warm_start.prior(experiment, rule)
    experiment.save(
        update_fields=["objective_metric", "objective_goal", "objective_status", "prior"]
    )
    runs, has_lost_points = [], experiment.has_lost_points
    for run, series in measuring.with_curves(rule, measuring.ranked(experiment)):
        if has_lost_points and not series:
            continue
        remark = _measure(rule, run, series)
        if run.state == RunState.SUCCEEDED:
            run.message = f"{_REMARK.sub('', run.message)} {remark}".strip()
        runs.append(run)
    chunks.save_all(Run, runs)


def _switch_to_better_metric(experiment: Experiment, names: set[str]) -> None:
    """Change to one of these metrics if it is better suited than the present one."""
    status, before = experiment.objective_status, experiment.objective_metric
    # Where retention has removed their curves, the earlier runs could not be ranked again.
    if status == Status.FIXED or (status == Status.SEEN and experiment.has_lost_points):
        return
    names = names | {before} if status == Status.SEEN else names
    chosen = choice.choose(experiment.spec.objective, names)
    if chosen is None or (status == Status.SEEN and chosen == before):
        return
    had_results = experiment.runs.exclude(objective_text="").exists()
    adopt(experiment, names)
    if had_results and (not before or choice.fit(chosen, before) < choice.Fit.TRAINING):
        message = f"A run reported {chosen}, so all runs are now ranked by {experiment.ranked_by}."
        Event.record(experiment, EventKind.OBJECTIVE_CHOSEN, message)


def _measure(rule: Rule, run: Run, series: Sequence[Series]) -> str:
    """Set the run's objective, unsaved. Returns the remark."""
    value = measuring.value(rule, run, series)
    run.objective_text = "" if value is None else repr(value)
    run.score = measuring.score(rule, value)
    if value is None:
        lacking = {RESULT: "`result:` line", "": "`result:` line, loss or other known metric"}
        return f"It has no objective, as it reported no {lacking.get(rule.metric, rule.metric)}."
    values = measuring.by_writer(rule, series)
    are_ranks = len({one.rank for one in values}) == len(values)
    if are_ranks or all(one.kind == Series.Kind.LINES for one in values):
        return ""
    named = [f"{one.source} ({it:.6g})" for one, it in values.items()]
    listed = ", ".join(named[:MAX_WRITERS_NAMED]) + ", ..." * (len(named) > MAX_WRITERS_NAMED)
    return f"Its objective is the {rule.across} of {len(named)} curves of {rule.metric}: {listed}."

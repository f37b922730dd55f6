"""A warm start's results, in terms of the objective of the search that uses them."""

from typing import Any

from django.contrib.auth.models import User

from experiments.models import Experiment
from experiments.models.states import RunState
from experiments.objective import choice, measuring
from experiments.objective.measuring import Rule
from experiments.spec import Objective, SpecError

Prior = list[tuple[dict[str, Any], float | None]]  # parameters, and a score or None for failed

_FIELD = "search.warm_start"


def begin(experiment: Experiment, user: User) -> None:
    """Give a new experiment its metric, as far as it is known, and its `prior`."""
    spec = experiment.spec
    start = spec.search.warm_start if spec.search else None
    names = []
    if isinstance(start, int):
        earlier = Experiment.objects.restrict(user).filter(pk=start).first()
        if earlier is None:
            raise SpecError.at(_FIELD, f"You can see no experiment {start}.")
        if not _agrees(spec.objective, earlier):
            theirs = earlier.objective_metric or "the default"
            message = f"Experiment {start} has another objective ({theirs}) than this one."
            raise SpecError.at(_FIELD, message)
        names = [earlier.objective_metric]
    rule = Rule.choosing(spec.objective, names)
    experiment.objective_metric, experiment.objective_goal = rule.metric, rule.goal
    experiment.prior = prior(experiment, rule)
    if isinstance(start, int) and not experiment.prior:
        raise SpecError.at(_FIELD, "That experiment has no results yet.")


def prior(experiment: Experiment, rule: Rule) -> Prior:
    search = experiment.spec.search
    start = search.warm_start if search else None
    if not isinstance(start, int):
        return [(params, measuring.score(rule, y)) for params, y in start or []]
    earlier = Experiment.objects.restrict(experiment.account.user).filter(pk=start).first()
    if earlier is None:  # deleted since, so its results cannot be measured again
        return experiment.prior if rule.metric and _is_as_stored(experiment, rule) else []
    is_same = _is_same(rule.metric, earlier.objective_metric)
    ended = earlier.runs.filter(state__in=(RunState.SUCCEEDED, RunState.STOPPED, RunState.FAILED))
    found = []
    for run, series in measuring.with_curves(rule, ended):
        value = None if run.state == RunState.FAILED else measuring.value(rule, run, series)
        if value is None and is_same:  # retention may have removed its curves
            value = run.objective
        found.append((run.params, measuring.score(rule, value)))
    # Runs that merely lack the metric must not steer the search away as if they had failed.
    return found if is_same or any(score is not None for _, score in found) else []


def _agrees(objective: Objective, earlier: Experiment) -> bool:
    if objective.metric == earlier.spec.objective.metric:
        return True
    return _is_same(objective.metric or "", earlier.objective_metric) and bool(objective.metric)


def _is_same(metric: str, other: str) -> bool:
    return choice.fit(other, metric) >= choice.Fit.TRAINING


def _is_as_stored(experiment: Experiment, rule: Rule) -> bool:
    stored = Rule.of(Experiment.objects.get(pk=experiment.pk))
    alike = (stored.goal, stored.pick, stored.across) == (rule.goal, rule.pick, rule.across)
    return alike and _is_same(rule.metric, stored.metric)

"""An editor changes an experiment's objective. Callers check that the user may edit."""

import difflib
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import F

from clusters.connections.workers import wake
from experiments.errors import ActionError
from experiments.models import Event, EventKind, Experiment, Series
from experiments.models.states import ExperimentState, Reason
from experiments.objective import choice, measuring, recommendation, recording
from experiments.services import locks
from experiments.spec import Objective, SpecError, directions, parse, warnings
from experiments.spec.fields import plain_key

MAX_NAMES_SHOWN = 20


def change(experiment: Experiment, user: User, given: Mapping[str, Any]) -> None:
    """Change the given keys and rank the runs again. A new metric also resets the goal.

    Raises `SpecError` or `ActionError`.
    """
    with locks.experiment(experiment):
        with suppress(AttributeError):  # drop the cached spec, if there is one
            del experiment.spec
        old, before = experiment.spec.objective, experiment.ranked_by
        new = _merged_objective(experiment, {plain_key(key): value for key, value in given.items()})
        is_fixed = experiment.objective_status == Experiment.ObjectiveStatus.FIXED
        if not given or (new == old and experiment.objective_metric and not is_fixed):
            return
        names, had_prior = recording.reported(experiment), bool(experiment.prior)
        chosen = choice.choose(new, names) or new.metric or ""
        is_other_metric = choice.fit(chosen, experiment.objective_metric) < choice.Fit.TRAINING
        if experiment.has_lost_points:
            _change_goal_only(experiment, new)
        else:
            _require_curves(experiment, new, names)
            _store(experiment, new, is_other_metric=is_other_metric and new.metric != old.metric)
            recording.adopt(experiment, names)
        experiment.save(update_fields=["document", "warnings"])
        message = f"From {before} ({_options(old)}) to {experiment.ranked_by} ({_options(new)})."
        if had_prior and not experiment.prior:
            message += " The warm start has no results for that, so the search goes on without it."
        Event.record(experiment, EventKind.OBJECTIVE_CHANGED, message, user=user)
        revise_state(experiment)
        if not experiment.finished:
            wake(experiment.account_id)


def _options(objective: Objective) -> str:
    ranks = "mean over ranks" if objective.across == "mean" else "first rank"
    return f"{objective.pick} value of the curve, {ranks}"


def _merged_objective(experiment: Experiment, given: dict[str, Any]) -> Objective:
    kept = experiment.spec.objective.model_dump()
    metric = given.get("metric")
    if "metric" in given and (metric != kept["metric"] or directions.direction(metric or "")):
        del kept["goal"]
    minimal_file = {"name": "objective", "cluster": "any", "command": "true"}
    return parse(minimal_file | {"objective": kept | given}).objective


def _require_curves(experiment: Experiment, new: Objective, names: set[str]) -> None:
    spec = experiment.spec
    if not spec.tensorboard and new.metric != spec.objective.metric:
        is_kept = new.metric in (directions.RESULT, experiment.objective_metric) or (
            new.metric and choice.might_need(spec.objective, new.metric, "")
        )
        if not is_kept and experiment.runs.exclude(started_at=None).exists():
            raise ActionError(
                "Its runs kept only the curves for the present objective. To rank by another "
                "metric, clone it and keep all curves."
            )
    if not new.metric or choice.choose(new, names) or not measuring.ranked(experiment).exists():
        return
    series = Series.objects.filter(experiment=experiment, count__gt=0).order_by()
    known = sorted(names.union(series.values_list("name", flat=True).distinct()))
    if not choice.choose(new, known):
        near = difflib.get_close_matches(new.metric, known, 1)
        listed = f" Its runs have {', '.join(known[:MAX_NAMES_SHOWN])}." if known else ""
        hint = f" Did you mean {near[0]}?" if near else listed
        raise SpecError.at("objective.metric", f"No run has reported {new.metric}.{hint}")


def _store(experiment: Experiment, new: Objective, *, is_other_metric: bool = False) -> None:
    """Write the objective into the stored experiment file, so that clones get it too."""
    stale = set(warnings.about_the_objective(experiment.spec))
    document = experiment.document | {"objective": new.model_dump(exclude_none=True)}
    if is_other_metric and isinstance(document.get("search", {}).get("warm_start"), list):
        # Results from a warm-start file are values of the old metric.
        document["search"] = {k: v for k, v in document["search"].items() if k != "warm_start"}
    experiment.document, experiment.spec = document, parse(document)
    kept = [warning for warning in experiment.warnings if warning not in stale]
    experiment.warnings = [*kept, *warnings.about_the_objective(experiment.spec)]


def _change_goal_only(experiment: Experiment, new: Objective) -> None:
    """Without curves, only the direction of last values can change."""
    old = experiment.spec.objective
    is_same = new.metric in (old.metric, experiment.objective_metric) and _options(new) == _options(
        old
    )
    if not is_same or new.pick != "last":
        raise ActionError(
            "The portal no longer keeps its curves, so its runs cannot be measured again. "
            "Only the goal can change, and only if the last value of each curve counts."
        )
    _store(experiment, new)
    if (goal := choice.goal_of(new, experiment.objective_metric)) != experiment.objective_goal:
        experiment.objective_goal = goal
        experiment.prior = [(params, it and -it) for params, it in experiment.prior]
        experiment.save(update_fields=["objective_goal", "prior"])
        experiment.runs.update(score=-F("score"))


def revise_state(experiment: Experiment) -> None:
    """After its scores have changed. A search succeeds if any run has an objective."""
    if experiment.spec.search:
        transaction.on_commit(lambda: recommendation.update(experiment), robust=True)
    ended = (ExperimentState.SUCCEEDED, ExperimentState.FAILED)
    if not experiment.spec.search or experiment.state not in ended:
        return
    has_result = experiment.runs.filter(score__isnull=False).exists()
    if has_result == (experiment.state == ExperimentState.SUCCEEDED):
        return
    experiment.state = ExperimentState.SUCCEEDED if has_result else ExperimentState.FAILED
    if experiment.reason == Reason.NO_OBJECTIVE:
        experiment.reason = experiment.message = ""
    elif experiment.reason == Reason.HALTED and has_result:
        experiment.message = "It halted under its earlier objective. Extend it to go on."
    elif not experiment.reason and not has_result:
        experiment.reason, experiment.message = Reason.NO_OBJECTIVE, "No run gave an objective."
    experiment.save(update_fields=["state", "reason", "message"])

"""An experiment's buttons that start more work, and its place in a chain of steps."""

from typing import Any

from django import template
from django.contrib.auth.models import User
from django.template.defaultfilters import pluralize

from experiments.models import Experiment
from experiments.models.states import RERUNNABLE, ExperimentState, Reason, RunState
from experiments.queries.state_counts import StateCounts
from experiments.services import actions

register = template.Library()

MAX_STEPS_SHOWN = 10


@register.inclusion_tag("experiment/starting_actions.html")
def starting_actions(experiment: Experiment, counts: StateCounts, best: object) -> dict[str, Any]:
    """For its submitter. Only what would work is offered."""
    if not experiment.is_submitted:
        return {}
    has_paused = experiment.state != ExperimentState.PAUSED and counts.reasons.get(
        (RunState.WAITING, Reason.PAUSED)
    )
    return {
        "experiment": experiment,
        "may_evaluate": best or (counts.total > 1 and not experiment.finished),
        "may_extend": not actions.extension_refusal(experiment),
        "rerun": _rerun_button(experiment, counts),
        "paused_runs": has_paused and actions.paused_runs(experiment).count(),
    }


def _rerun_button(experiment: Experiment, counts: StateCounts) -> dict[str, str] | None:
    if experiment.finished and experiment.parent_id and not counts.total:
        return {"label": "Rerun", "question": "Run this step again?"}
    count = counts.among(RERUNNABLE) and actions.runs_to_rerun(experiment).count()
    if not count:
        return None
    runs = f"{count:,} run{pluralize(count)}"
    if not counts.among((RunState.FAILED, RunState.LOST)):
        return {"label": "Rerun cancelled", "question": f"Start {runs} again?"}
    question = f"Start {runs} again?"
    if count < counts.among(RERUNNABLE):
        question += " Runs that somebody cancelled stay cancelled."
    return {"label": "Rerun failed", "question": question}


@register.inclusion_tag("experiment/chain.html")
def chain(experiment: Experiment, user: User) -> dict[str, Any]:
    visible = Experiment.objects.restrict(user).only("name")
    return {
        "experiment": experiment,
        "after": experiment.spec.after,
        "parent": experiment.parent_id and visible.filter(pk=experiment.parent_id).first(),
        "steps": visible.filter(parent=experiment)[:MAX_STEPS_SHOWN],
    }

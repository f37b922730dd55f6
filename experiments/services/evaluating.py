"""Evaluate an experiment's best run: a step with the same code, software and resources."""

from typing import Any

from django.contrib.auth.models import User

from experiments.errors import ActionError
from experiments.models import Experiment
from experiments.models.states import ExperimentState
from experiments.objective import standings
from experiments.services import cloning, submission
from experiments.spec.after import BEST
from experiments.spec.batch.script import is_script_text
from experiments.spec.limits import MAX_NAME

_KEPT_KEYS = ("cluster", "project", "code", "environment", "modules", "env", "setup", "args")
_KEPT_KEYS_OF_SIZE = ("resources", "launcher", "launcher_args")
_SUFFIX = ": evaluate"


def refusal(experiment: Experiment) -> str:
    """Why its best run cannot be evaluated, or empty text."""
    if not experiment.is_submitted:
        return f"It was {experiment.origin}, so qboard has no code to evaluate it with."
    if experiment.finished and not standings.best_run(experiment):
        return "It has no best run, as none gave an objective."
    return ""


def evaluate(experiment: Experiment, user: User, text: str) -> Experiment:
    """`text` is a command or a batch script. Callers check permission.

    Raises `ActionError` or `SpecError`.
    """
    if why := refusal(experiment):
        raise ActionError(why)
    original = cloning.clone(experiment, user).document
    document: dict[str, Any] = {
        "name": experiment.name[: MAX_NAME - len(_SUFFIX)] + _SUFFIX,
        "after": {"experiment": experiment.pk, "runs": _runs(experiment)},
    }
    script = experiment.spec.script
    if script and is_script_text(text):
        kept = [*_KEPT_KEYS, "resources"]
        document["script"] = {"filename": script.filename, "text": text}
    elif script:
        raise ActionError("Its resources are set by its batch script, so give a batch script.")
    else:
        kept = [*_KEPT_KEYS, *_KEPT_KEYS_OF_SIZE]
        document["command"] = text
    document |= {key: original[key] for key in kept if key in original}
    cloning.pin_code(experiment, document)
    return submission.submit(user, document)


def _runs(experiment: Experiment) -> str | list[int]:
    """One that failed or was cancelled would cancel a step, so its best run is named instead."""
    has_ended_badly = experiment.finished and experiment.state != ExperimentState.SUCCEEDED
    best = standings.best_run(experiment) if has_ended_badly else None
    return [best.pk] if best else BEST

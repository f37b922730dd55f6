"""Train a finished run further, as a new experiment that starts with a copy of the run's files.

The run itself keeps its parameters, its results and its checkpoints.
"""

from collections.abc import Mapping
from typing import Any

from django.contrib.auth.models import User
from django.db import transaction

from experiments.errors import ActionError
from experiments.models import Event, EventKind, Experiment, Run
from experiments.services import cloning, submission
from experiments.spec import SpecError
from experiments.spec.dotted_keys import set_dotted_key
from experiments.spec.fields import plain_key
from experiments.spec.limits import MAX_NAME

# The copy needs the same cluster and code, and is of one run.
_FIXED_KEYS = ("cluster", "code", "plan", "plan_parameters", "search")
_SUFFIX = " (continued)"


def refusal(run: Run) -> str:
    """Why it cannot be continued, or empty text."""
    if not run.experiment.is_submitted:
        return "qboard did not start this run, so it has no command to continue it with."
    if not run.finished:
        return "It has not finished yet."
    if not run.started_at:
        return "It never started, so there is nothing to continue. Rerun it."
    return "It is being deleted." if run.experiment.is_being_deleted else ""


def continue_run(run: Run, user: User, changes: Mapping[str, Any]) -> Experiment:
    """`changes` has dotted keys. Callers check permission. Raises `ActionError` or `SpecError`."""
    if why := refusal(run):
        raise ActionError(why)
    document = _document(run, user)
    for key, value in changes.items():
        if plain_key(key.partition(".")[0]) in map(plain_key, _FIXED_KEYS):
            raise SpecError.at(key, "cannot change when a run is continued. Clone the run instead.")
        set_dotted_key(document, key, value)
    last = run.attempts.exclude(started_at=None).latest("number")
    with transaction.atomic():
        experiment = submission.submit(user, document)
        experiment.runs.update(continues=run, continued_directory=last.directory)
        Event.record(run, EventKind.CONTINUED, f"As experiment {experiment.pk}.", user=user)
    return experiment


def _document(run: Run, user: User) -> dict[str, Any]:
    document = cloning.clone(run.experiment, user, [run.pk]).document
    (row,) = document["plan"]
    document["plan"] = [{"id": row.pop("id")}]
    document["params"] = row | run.params
    stem = run.experiment.name.removesuffix(_SUFFIX)
    document["name"] = stem[: MAX_NAME - len(_SUFFIX)] + _SUFFIX
    document.pop("pack", None)
    return document

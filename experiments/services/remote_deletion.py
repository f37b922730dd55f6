"""Deleting an experiment with its directory on the cluster, which a worker does as a `Request`.

The portal forgets the experiment only after the directory has gone, so a failure can be retried.
"""

import re
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied

from clusters import shell
from clusters.models import Request
from clusters.worker import requests
from clusters.worker.requests import CallAgain, RequestError
from experiments.errors import ActionError
from experiments.models import Event, EventKind, Experiment
from experiments.models.deletion import DeletedExperiment
from experiments.services import deletion, locks, moving

KIND = "delete"
SECONDS = 60  # for each command; a longer removal frees the thread and is called again
MAX_CALLS = 120
_TIMED_OUT = 124

# Links above the experiment's directory are the site's own; neither rm nor find follows one below.
# Only folders are made writable, as a file may be a hard link to one that must stay as it is.
_SCRIPT = """\
refuse() { echo "$1" >&2; exit 1; }
[[ $parent == /* ]] || parent=./$parent
[[ $frozen || -e $parent ]] || exit 0
cd -P -- "$parent" 2>/dev/null || refuse "the work directory is missing or cannot be entered"
[[ ! -L $key ]] || refuse "it has been replaced by a link"
[[ -e $key ]] || exit 0
[[ -d $key ]] || refuse "it is not a directory"
remove() { timeout "$seconds" rm -rf --one-file-system "./$key"; }
remove 2>/dev/null
status=$?
((status == 1)) || exit "$status"
timeout "$seconds" find "./$key" -xdev -type d ! -perm -u=rwx -exec chmod u+rwx {} \\; 2>/dev/null
(($? != 124)) || exit 124
remove 2>&1 | tail -n 3 >&2
exit "${PIPESTATUS[0]}"
"""


@dataclass(frozen=True)
class DeletionStatus:
    state: str  # deleting, failed or deleted
    message: str = ""


def start(experiment: Experiment, user: User) -> None:
    with locks.experiment(experiment):
        if not Experiment.objects.restrict(user, "operate").filter(pk=experiment.pk).exists():
            raise PermissionDenied(
                "Removing files uses the submitter's cluster login, so only they may do it."
            )
        moving.require_manager(experiment, user)
        if not experiment.is_submitted:
            raise ActionError(
                f"It was {experiment.origin}, and qboard deletes no folder that it did not make. "
                "Delete it from the portal, keeping its files."
            )
        if why := deletion.refusal_reason(experiment) or experiment.account.forbidden:
            raise ActionError(why)
        if not experiment.is_being_deleted:
            arguments = {"experiment": experiment.pk}
            experiment.deletion = requests.create(experiment.account, KIND, arguments)
            experiment.save(update_fields=["deletion"])
            message = f"With {experiment.expected_directory} on {experiment.account.cluster}."
            Event.record(experiment, EventKind.DELETE_REQUESTED, message, user=user)


def status(pk: int, user: User) -> DeletionStatus | None:
    """The progress of an experiment's deletion, if one was asked for and the user may see it."""
    visible = Experiment.objects.restrict(user).select_related("deletion")
    experiment = visible.filter(pk=pk).first()
    if experiment is None:
        record = DeletedExperiment.objects.filter(pk=pk, user=user).first()
        return DeletionStatus("deleted", deletion_message(record)) if record else None
    if experiment.deletion is None:
        return None
    if experiment.is_being_deleted:
        return DeletionStatus("deleting")
    return DeletionStatus(
        "failed", experiment.deletion.error or "No worker did this in time. Try again."
    )


def deletion_message(record: DeletedExperiment) -> str:
    if record.files_removed:
        return f"{record} is deleted, with its files on {record.cluster}."
    left = f" Its files stay in {record.directory} on {record.cluster}." if record.directory else ""
    return f"{record} is deleted.{left}"


def remove(request: Request) -> dict[str, Any] | CallAgain:
    own = Experiment.objects.restrict(request.user, "operate")
    experiment = own.filter(pk=request.arguments["experiment"]).first()
    if experiment is None:
        return {}
    with locks.experiment(experiment):
        if why := deletion.refusal_reason(experiment):
            raise RequestError(why)
    result = shell.run(
        requests.transport(request),
        _script(experiment),
        login=not experiment.directory,  # the work directory may start with a site's variable
        timeout=3 * SECONDS + 30,
    )
    calls = request.result.get("turns", 0) + 1
    if result.exit_code == _TIMED_OUT:
        if calls < MAX_CALLS:
            return CallAgain(0, {"turns": calls})
        raise RequestError(
            f"{experiment.expected_directory} is only partly removed. Try again to go on."
        )
    if result.exit_code:
        raise RequestError(
            f"{experiment.expected_directory} could not be removed: {result.error_text}."
        )
    try:
        with locks.experiment(experiment):
            deletion.erase(experiment, request.user, files_removed=True)
    except ActionError as error:
        raise RequestError(str(error)) from None
    return {}


def _script(experiment: Experiment) -> str:
    # The cluster reported this path, so it counts only if it ends in the portal's own key.
    parent, _, name = experiment.expected_directory.rpartition("/")
    if name != experiment.key or not re.fullmatch(r"[0-9a-f]{16,}", name):
        raise RequestError(
            f"{experiment.expected_directory} is not a directory that the portal made."
        )
    frozen = "yes" if experiment.directory else ""
    place = f"parent={shell.path(parent + '/')} key={name} frozen={frozen} seconds={SECONDS}"
    return f"{place}\n{_SCRIPT}"


requests.register(KIND, remove, timedelta(minutes=10))

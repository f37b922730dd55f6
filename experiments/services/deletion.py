"""Delete an experiment from the portal. `remote_deletion` also removes its cluster directory."""

import contextlib
import logging
import shutil
from pathlib import Path
from typing import Any

from django.contrib.auth.models import User
from django.core.files.storage import default_storage
from django.db import models, transaction

from clusters.connections import workers
from experiments.errors import ActionError
from experiments.metrics import accounting
from experiments.models import Experiment
from experiments.models.deletion import DeletedExperiment, DeletedJob
from experiments.models.job import CHARGED_AT
from experiments.models.states import JobPhase
from experiments.services import locks, steps, transitions
from experiments.services.moving import require_manager

SWEEP_TASK = "sweep"

log = logging.getLogger(__name__)


def refusal_reason(experiment: Experiment) -> str:
    """Why it cannot be deleted yet, or an empty string if it can."""
    if waiting := steps.readers(experiment):
        named = ", ".join(map(str, waiting[:10]))
        if len(waiting) > 1:
            return f"Experiments {named} need its files. Cancel them, or wait until they end."
        return f"Experiment {named} needs its files. Cancel that, or wait until it ends."
    if not experiment.is_submitted:  # qboard only stops following it
        return ""
    if not experiment.finished:
        return "It has not finished. Cancel it, and delete it once its runs have ended."
    if experiment.jobs.exclude(phase=JobPhase.CLOSED).exists():
        return "A job of it may still be on the cluster. Wait until the portal has seen it end."
    return ""


def delete(experiment: Experiment, user: User) -> None:
    """Delete it from the portal, and leave its files on the cluster."""
    with locks.experiment(experiment):
        require_manager(experiment, user)
        if experiment.is_being_deleted:
            raise ActionError("It is already being deleted, with its files on the cluster.")
        erase(experiment, user, files_removed=False)


def erase(experiment: Experiment, user: User, *, files_removed: bool) -> None:
    """Replace its rows by a `DeletedExperiment`. The caller holds the experiment's lock."""
    if why := refusal_reason(experiment):
        raise ActionError(why)
    gpu_seconds = sum(seconds for _, seconds in accounting.gpu_seconds(experiment.jobs.all()))
    record = DeletedExperiment.objects.create(
        id=experiment.pk,
        name=experiment.name,
        submitter=experiment.account.user.username,
        project=experiment.project,
        project_name=experiment.project.name,
        cluster_id=experiment.account.cluster_id,
        gpus_per_node=gpu_seconds and gpu_seconds / (transitions.node_hours(experiment) * 3600),
        directory=experiment.directory if experiment.is_submitted else "",
        files_removed=files_removed,
        user=user,
    )
    hours = dict(accounting.by_job(experiment.jobs.all()))
    rows = experiment.jobs.values_list("pk", "token", "scheduler_id", CHARGED_AT, "node_seconds")
    jobs = [
        DeletedJob(
            experiment=record,
            token=token,
            scheduler_id=scheduler_id,
            started_at=at,
            node_seconds=spent,
            hours=hours.get(pk, []),
        )
        for pk, token, scheduler_id, at, spent in rows
    ]
    DeletedJob.objects.bulk_create(jobs, 1000)
    delete_rows(Experiment.objects.filter(pk=experiment.pk))
    transaction.on_commit(lambda: workers.send(SWEEP_TASK, experiment.account_id))


def delete_rows(rows: models.QuerySet[Any]) -> None:
    """Delete with one statement for each relation. `QuerySet.delete` would load every row."""
    for relation in rows.model._meta.get_fields(include_hidden=True):
        if isinstance(relation, models.ManyToOneRel):
            key = relation.field.name
            dependents = relation.field.model._base_manager.filter(**{f"{key}__in": rows})
            if relation.on_delete is models.CASCADE:
                delete_rows(dependents)
            elif relation.on_delete is models.SET_NULL:
                dependents.update(**{key: None})
    rows._raw_delete(rows.db)


def sweep() -> None:
    """Remove deleted experiments' stored files, which are too many for a web request."""
    for record in DeletedExperiment.objects.filter(is_swept=False):
        _remove_stored_files(record)


def _remove_stored_files(record: DeletedExperiment) -> None:
    tokens = set(record.jobs.values_list("token", flat=True))
    streams, downloads = (Path(default_storage.path(name)) for name in ("streams", "downloads"))
    try:
        for token in tokens:
            with contextlib.suppress(FileNotFoundError):
                shutil.rmtree(streams / token)
        for copy in downloads.glob("*"):
            if copy.name.partition("-")[0] in tokens:
                copy.unlink(missing_ok=True)
    except OSError as error:
        log.warning("Files of the deleted experiment %s remain for now: %s", record.pk, error)
    else:
        DeletedExperiment.objects.filter(pk=record.pk).update(is_swept=True)

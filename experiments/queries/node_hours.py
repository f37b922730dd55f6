"""Node-hours and GPU-hours by user and project."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from operator import add, itemgetter
from typing import Any

from django.contrib.auth.models import User
from django.db.models import Count, F, QuerySet, Sum
from django.db.models.functions import Coalesce

from experiments.metrics import accounting
from experiments.metrics.accounting import Hours
from experiments.models import Job
from experiments.models.deletion import DeletedExperiment, DeletedJob
from experiments.models.job import CHARGED_AT
from experiments.queries.export import safe_cell

# The lookups of the user, the project and the GPUs per node
_JOB_FIELDS = (
    "experiment__account__user__username",
    "experiment__project__name",
    "experiment__site__resources__gpus_per_node",
)


_DELETED_JOB_FIELDS = (
    "experiment__submitter",
    Coalesce("experiment__project__name", "experiment__project_name"),
    "experiment__gpus_per_node",
)


def table(user: User, chosen: dict[str, Any]) -> Iterator[tuple[object, ...]]:
    """A header and rows. `chosen` has `cluster`, `since` and `until`, which may be None."""
    jobs, deleted = _in_period(user, chosen)
    return _rows(_sums(jobs, _JOB_FIELDS) + _sums(deleted, _DELETED_JOB_FIELDS))


def used_table(user: User, chosen: dict[str, Any]) -> Iterator[tuple[object, ...]]:
    """The same, with the hours that were used against those that were requested."""
    jobs, deleted = _in_period(user, chosen)
    names = {pk: (who, project) for pk, who, project in jobs.values_list("pk", *_JOB_FIELDS[:2])}
    measured = [(names[pk], hours) for pk, hours in accounting.by_job(jobs) if pk in names]
    for who, project, hours in deleted.values_list(*_DELETED_JOB_FIELDS[:2], "hours"):
        measured.append(((who, project), Hours(*hours)))
    sums: dict[tuple[object, ...], Hours] = defaultdict(Hours)
    for whose, hours in measured:
        key = tuple(map(safe_cell, whose))
        sums[key] = Hours(*map(add, sums[key], hours))
    header, *rows = table(user, chosen)
    yield *header, *Hours._fields
    for row in rows:
        yield *row, *(f"{hours:.4f}" for hours in sums[row[:2]])


def _in_period(user: User, chosen: dict[str, Any]) -> tuple[QuerySet[Job], QuerySet[DeletedJob]]:
    jobs = Job.objects.restrict(user).alias(charged_at=CHARGED_AT)
    deleted = DeletedJob.objects.filter(experiment__in=DeletedExperiment.visible_to(user))
    deleted = deleted.alias(charged_at=F("started_at"))
    if cluster := chosen["cluster"]:
        jobs = jobs.filter(experiment__account__cluster=cluster)
        deleted = deleted.filter(experiment__cluster=cluster)
    lookups = {"since": "charged_at__date__gte", "until": "charged_at__date__lte"}
    period = {lookups[name]: day for name in lookups if (day := chosen[name])}
    return jobs.filter(**period), deleted.filter(**period)


def _sums(jobs: QuerySet[Any], by: tuple[Any, ...]) -> list[tuple[Any, ...]]:
    spent = jobs.filter(node_seconds__gt=0).order_by()
    return list(spent.values_list(*by).annotate(jobs=Count("pk"), seconds=Sum("node_seconds")))


def _rows(sums: list[tuple[Any, ...]]) -> Iterator[tuple[object, ...]]:
    yield "user", "project", "jobs", "node_hours", "gpu_hours"
    user_and_project = itemgetter(0, 1)
    for names, group in groupby(sorted(sums, key=user_and_project), user_and_project):
        rows = [row[2:] for row in group]
        hours = sum(seconds for _, _, seconds in rows) / 3600
        gpu_hours = sum(seconds * (gpus or 0) for gpus, _, seconds in rows) / 3600
        count = sum(jobs for _, jobs, _ in rows)
        yield *map(safe_cell, names), count, f"{hours:.4f}", f"{gpu_hours:.4f}"

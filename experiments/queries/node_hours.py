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

# The lookups of the user and the project
_JOB_FIELDS = ("experiment__account__user__username", "experiment__project__name")
_DELETED_JOB_FIELDS = (
    "experiment__submitter",
    Coalesce("experiment__project__name", "experiment__project_name"),
)


def table(user: User, chosen: dict[str, Any]) -> Iterator[tuple[object, ...]]:
    """A header and rows. `chosen` has `cluster`, `since` and `until`, which may be None."""
    jobs, deleted = _in_period(user, chosen)
    gpu_seconds: dict[tuple[Any, ...], float] = defaultdict(float)
    for names, seconds in accounting.gpu_seconds(jobs, *_JOB_FIELDS):
        gpu_seconds[names] += seconds
    of_deleted = Sum(F("node_seconds") * F("experiment__gpus_per_node"))
    by_names = deleted.order_by().values_list(*_DELETED_JOB_FIELDS)
    for who, project, spent in by_names.annotate(gpu=of_deleted):
        gpu_seconds[who, project] += spent
    return _rows(_sums(jobs, _JOB_FIELDS) + _sums(deleted, _DELETED_JOB_FIELDS), gpu_seconds)


def used_table(user: User, chosen: dict[str, Any]) -> Iterator[tuple[object, ...]]:
    """The same, with the hours that were used against those that were requested."""
    jobs, deleted = _in_period(user, chosen)
    names = {pk: (who, project) for pk, who, project in jobs.values_list("pk", *_JOB_FIELDS)}
    measured = [(names[pk], hours) for pk, hours in accounting.by_job(jobs) if pk in names]
    for who, project, hours in deleted.values_list(*_DELETED_JOB_FIELDS, "hours"):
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


def _rows(
    sums: list[tuple[Any, ...]], gpu_seconds: dict[tuple[Any, ...], float]
) -> Iterator[tuple[object, ...]]:
    yield "user", "project", "jobs", "node_hours", "gpu_hours"
    user_and_project = itemgetter(0, 1)
    for names, group in groupby(sorted(sums, key=user_and_project), user_and_project):
        rows = [row[2:] for row in group]
        hours = sum(seconds for _, seconds in rows) / 3600
        gpu_hours = gpu_seconds[names] / 3600
        count = sum(jobs for jobs, _ in rows)
        yield *map(safe_cell, names), count, f"{hours:.4f}", f"{gpu_hours:.4f}"

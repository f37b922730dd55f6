"""Node-hours and GPU-hours by user and project."""

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any

from django.contrib.auth.models import User
from django.db.models import Count, F, QuerySet, Sum
from django.db.models.functions import Coalesce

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
    jobs = Job.objects.restrict(user).alias(charged_at=CHARGED_AT)
    deleted = DeletedJob.objects.filter(experiment__in=DeletedExperiment.visible_to(user))
    deleted = deleted.alias(charged_at=F("started_at"))
    if cluster := chosen["cluster"]:
        jobs = jobs.filter(experiment__account__cluster=cluster)
        deleted = deleted.filter(experiment__cluster=cluster)
    lookups = {"since": "charged_at__date__gte", "until": "charged_at__date__lte"}
    period = {lookups[name]: day for name in lookups if (day := chosen[name])}
    sums = _sums(jobs.filter(**period), _JOB_FIELDS) + _sums(
        deleted.filter(**period), _DELETED_JOB_FIELDS
    )
    return _rows(sums)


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

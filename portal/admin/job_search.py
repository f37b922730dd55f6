"""Finding a job by what a ticket would say, also if it was a self-test or has been deleted."""

from dataclasses import dataclass
from datetime import datetime

from django.contrib.auth.models import User
from django.db.models import Q
from django.urls import reverse

from clusters import selftest
from clusters.models import Request
from clusters.selftest.steps import Progress, Step
from experiments.models.deletion import DeletedExperiment, DeletedJob

MAX_OTHERS = 100


@dataclass(frozen=True)
class OtherJob:
    id: str
    cluster: str
    user: str
    at: datetime | None
    about: str
    link: str = ""


def by_id(field: str, term: str) -> Q:
    number = term.partition(".")[0] if term[0].isdigit() else term  # PBS adds its server's name
    return (
        Q(**{f"{field}__iexact": term})
        | Q(**{f"{field}__iexact": number})
        | Q(**{f"{field}__startswith": f"{number}."})
    )


def others(user: User, term: str) -> list[OtherJob]:
    """Those that have no row among the jobs."""
    tests = Request.objects.filter(kind=selftest.SELF_TEST).select_related("cluster", "user")
    tests = tests.filter(by_id("result__job__id", term) | Q(result__job__name__iexact=term))
    deleted = DeletedJob.objects.filter(
        by_id("scheduler_id", term) | Q(token=term.removeprefix("qb-")),
        experiment__in=DeletedExperiment.visible_to(user),
    ).select_related("experiment__cluster", "experiment__user")
    visible = tests if user.is_superuser else tests.filter(user=user)
    return [*map(_self_test, visible[:MAX_OTHERS]), *map(_deleted, deleted[:MAX_OTHERS])]


def _self_test(test: Request) -> OtherJob:
    job, result = test.result["job"], Progress.load(test.result).findings.get(Step.JOB)
    about = f"A self-test of the account. {result.detail if result else ''}".strip()
    return OtherJob(
        job["id"] or job["name"], str(test.cluster), str(test.user), test.created_at, about
    )


def _deleted(job: DeletedJob) -> OtherJob:
    record = job.experiment
    return OtherJob(
        job.scheduler_id or f"qb-{job.token}",
        str(record.cluster or ""),
        record.submitter,
        job.started_at,
        f"Of the experiment {record}, which {record.user or 'somebody'} has deleted.",
        reverse("admin:experiments_deletedexperiment_change", args=[record.pk]),
    )

"""Node-hours by project. The hours of deleted experiments still count."""

from collections import defaultdict

from django.contrib.auth.models import User
from django.db.models import Count, F, FloatField, OuterRef, QuerySet, Subquery, Sum
from django.db.models.functions import Coalesce

from experiments.models import Experiment, Job, Membership, Project
from experiments.models.deletion import DeletedJob

_HOURS = Sum(F("node_seconds") / 3600)


def overview(user: User) -> QuerySet[Project]:
    """Their projects, each with their `role`, its `experiment_count` and its `node_hours`."""
    own = Membership.objects.filter(project=OuterRef("pk"), user_id=user.pk)
    inside = Experiment.objects.filter(project=OuterRef("pk")).order_by().values("project")
    return Project.objects.restrict(user).annotate(
        role=Subquery(own.values("role")),
        experiment_count=Coalesce(Subquery(inside.annotate(n=Count("pk")).values("n")), 0),
        node_hours=_hours(Job.objects.all()) + _hours(DeletedJob.objects.all()),
    )


def hours_by_user(project: Project) -> list[tuple[str, float]]:
    """The most hours first."""
    totals: defaultdict[str, float] = defaultdict(float)
    for jobs, who in (
        (Job.objects.all(), "experiment__account__user__username"),
        (DeletedJob.objects.all(), "experiment__submitter"),
    ):
        spent = jobs.filter(experiment__project=project, node_seconds__gt=0).order_by()
        for name, hours in spent.values_list(who).annotate(hours=_HOURS):
            totals[name] += hours
    return sorted(totals.items(), key=lambda item: -item[1])


def _hours(jobs: QuerySet[Job] | QuerySet[DeletedJob]) -> Coalesce:
    inside = jobs.filter(experiment__project=OuterRef("pk")).order_by()
    total = inside.values("experiment__project").annotate(hours=_HOURS)
    return Coalesce(Subquery(total.values("hours")), 0.0, output_field=FloatField())

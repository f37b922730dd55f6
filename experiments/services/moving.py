"""Moving an experiment to another project, which changes who sees it.

Its submitter may until they leave the project, and so may its owners, who could show it to anyone
by adding them. An editor may not.

An owner cannot take a colleague's experiment into their own private project, but can hand it back
to the submitter's, which is how a project is emptied without losing work.
"""

from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.db.models import Q, QuerySet

from clusters.text import shown
from experiments.models import Event, EventKind, Experiment, Project
from experiments.services import locks
from experiments.spec import SpecError


def may_manage(experiment: Experiment, user: User) -> bool:
    return Experiment.objects.restrict(user, "manage").filter(pk=experiment.pk).exists()


def require_manager(experiment: Experiment, user: User) -> None:
    if not may_manage(experiment, user):
        raise PermissionDenied(
            "Only the project's owners, and the submitter while they are a member, may move or "
            "delete it."
        )


def destinations(experiment: Experiment, user: User) -> QuerySet[Project]:
    shared = Project.objects.restrict(user, "edit").filter(private_to=None)
    return Project.objects.filter(Q(pk__in=shared) | Q(private_to=experiment.account.user_id))


def move(experiment: Experiment, user: User, name: str) -> None:
    with locks.experiment(experiment):
        origin = experiment.project
        if name == origin.name:
            return
        require_manager(experiment, user)
        target = {it.name: it for it in destinations(experiment, user)}.get(name)
        if target is None:
            raise SpecError.at(
                "project",
                f"It cannot go to {shown(name)}. Choose a shared project in which you are an "
                "owner or editor, or the submitter's private one.",
            )
        with locks.project(target):
            experiment.project = target
            experiment.save(update_fields=["project"])
        message = f"From {origin} to {target}."
        Event.record(experiment, EventKind.MOVED, message, user=user)

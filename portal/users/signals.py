"""What follows when a user is made or deactivated."""

from typing import Any

from django.contrib.auth import SESSION_KEY
from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from django.db import transaction
from django.db.models.signals import post_save
from django.dispatch import receiver

from clusters.connections.workers import wake
from clusters.models import Account, Lease
from experiments.models import Event, Job, Project
from experiments.models.api import Token
from experiments.models.states import LIVE, UNFINISHED, JobPhase, Reason
from experiments.services import transitions


@receiver(post_save, sender=User)
def user_saved(instance: User, created: bool, raw: bool, **kwargs: Any) -> None:
    if raw:
        return
    if created:
        Project.private(instance)
    elif not instance.is_active:
        _shut_out(instance)


@transaction.atomic
def _shut_out(user: User) -> None:
    """End their sessions and tokens at once. The sync cycle ends their jobs."""
    for session in Session.objects.iterator():
        if session.get_decoded().get(SESSION_KEY) == str(user.pk):
            session.delete()
    Token.objects.filter(user=user).delete()
    for account in user.accounts.all():
        wake(account.pk)
        end_work(account)


def end_work(account: Account) -> None:
    """Cancel all of a deactivated user's runs, and keep the login for as long as it has jobs."""
    message = f"{account.user} was deactivated."
    for experiment in account.experiments.filter(state__in=UNFINISHED):
        transitions.halt(experiment, Reason.CANCELLED, message)
        live = experiment.runs.filter(state__in=LIVE, stop_reason="")
        if live.update(stop_reason=Reason.CANCELLED, stop_message=message):
            Event.objects.create(experiment=experiment, kind="cancel", message=message)
        transitions.update(experiment)
    jobs = Job.objects.filter(experiment__account=account).exclude(phase=JobPhase.CLOSED)
    Lease.objects.filter(account=account).update(is_ending_jobs=jobs.exists())

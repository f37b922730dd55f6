"""What follows when a user is made or deactivated."""

from typing import Any

from django.contrib.auth import SESSION_KEY
from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from django.db import transaction
from django.db.models.signals import post_save
from django.dispatch import receiver

from clusters.workers import wake
from experiments import progress
from experiments.models import Experiment, Project
from experiments.models.api import Token
from experiments.states import UNFINISHED, Reason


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
    """End their sessions, tokens and waiting runs. Workers close their connections."""
    for session in Session.objects.iterator():
        if session.get_decoded().get(SESSION_KEY) == str(user.pk):
            session.delete()
    Token.objects.filter(user=user).delete()
    for account in user.accounts.all():
        wake(account.pk)
    for experiment in Experiment.objects.filter(account__user=user, state__in=UNFINISHED):
        progress.halt(experiment, Reason.CANCELLED, f"{user} was deactivated.")
        progress.update(experiment)

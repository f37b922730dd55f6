"""Signal receivers for a user's creation and deactivation."""

from typing import Any

from django.contrib.auth import SESSION_KEY
from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from django.db import transaction
from django.db.models.signals import post_save
from django.dispatch import receiver

from clusters.connections.workers import wake
from experiments.models import Project
from experiments.models.api import Token
from experiments.services.deactivation import end_work


@receiver(post_save, sender=User)
def user_saved(instance: User, created: bool, raw: bool, **kwargs: Any) -> None:
    if raw:
        return
    if created:
        Project.private(instance)
    elif not instance.is_active:
        _end_access(instance)


@transaction.atomic
def _end_access(user: User) -> None:
    """End their sessions and tokens at once. The sync cycle ends their jobs."""
    for session in Session.objects.iterator():
        if session.get_decoded().get(SESSION_KEY) == str(user.pk):
            session.delete()
    Token.objects.filter(user=user).delete()
    for account in user.accounts.all():
        wake(account.pk)
        end_work(account)

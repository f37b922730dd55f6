"""What follows when a user is made or deactivated."""

from typing import Any

from django.contrib.auth.models import User
from django.db.models.signals import post_save
from django.dispatch import receiver

from experiments.models import Project


@receiver(post_save, sender=User)
def user_saved(instance: User, created: bool, raw: bool, **kwargs: Any) -> None:
    if created and not raw:
        Project.private(instance)

"""API tokens, and requests that must take effect once."""

from typing import Any

from django.conf import settings
from django.db import models
from django.db.models.signals import post_save
from django.dispatch import receiver
from django.utils import timezone
from knox.models import AuthToken

from experiments.models.experiment import new_key


class Token(models.Model):
    """What a token is called and may do. Its `key` has the user, the hash and the expiry."""

    # As a swappable key it would follow knox's first migration, which lacks its primary key.
    key = models.OneToOneField(AuthToken, models.CASCADE, related_name="token", swappable=False)
    name = models.CharField(max_length=100, default="Command line")
    read_only = models.BooleanField(default=False)
    last_used_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return self.name


@receiver(post_save, sender=AuthToken)
def key_saved(instance: AuthToken, created: bool, raw: bool, **kwargs: Any) -> None:
    """However a key is made, its user can see and revoke it."""
    if created and not raw:
        Token.objects.create(key=instance)


class Receipt(models.Model):
    """A request that came with an Idempotency-Key, and its reply once it has succeeded."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    key = models.CharField(max_length=255)
    fingerprint = models.CharField(max_length=64)
    seed = models.CharField(max_length=32, default=new_key)  # a unique name for what it creates
    created_at = models.DateTimeField(default=timezone.now, db_index=True)

    status = models.PositiveSmallIntegerField(null=True)
    location = models.TextField(blank=True)
    reply = models.TextField(blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "key"], name="one_receipt")]

    def __str__(self) -> str:
        return self.key

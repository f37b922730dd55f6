"""API tokens, and the stored replies that make requests idempotent."""

from django.conf import settings
from django.db import models
from django.utils import timezone

from experiments.models.experiment import new_key


class Token(models.Model):
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=100)
    digest = models.CharField(max_length=64, unique=True)  # the secret is kept nowhere
    # Revoking a token revokes those that it made, or a leaked one could leave a copy behind.
    made_by = models.ForeignKey("self", models.CASCADE, null=True, related_name="made")
    read_only = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField(null=True)
    last_used_at = models.DateTimeField(null=True)

    class Meta:
        verbose_name = "API token"
        ordering = ["-id"]

    def __str__(self) -> str:
        return self.name

    @property
    def expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= timezone.now()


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

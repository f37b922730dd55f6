"""Users' notification settings, and the notifications made for them."""

from django.conf import settings
from django.db import models
from django.utils import timezone

from clusters.models import Account
from experiments.models.experiment import Experiment


class Occasion(models.TextChoices):
    """What a user can be notified of. The REST API and webhooks use this name too."""

    FINISH = "finish", "An experiment finishes"
    FAILURE = "failure", "An experiment, or the first of its runs, fails"
    NAN = "nan", "A loss becomes NaN or infinite"
    SILENCE = "silence", "A run or one of its ranks goes silent"
    IDLE_GPU = "idle_gpu", "A GPU sits idle"
    SIGN_IN = "sign_in", "Work waits for you to sign in to a cluster"


def every_occasion() -> list[str]:
    return list(Occasion.values)


class Subscription(models.Model):
    """A user's notification settings. A user without a row has the defaults."""

    user = models.OneToOneField(
        settings.AUTH_USER_MODEL, models.CASCADE, related_name="subscription"
    )
    occasions = models.JSONField(default=every_occasion)
    by_email = models.BooleanField(default=True)
    encrypted_webhook = models.TextField(blank=True)  # whoever has the URL can post there

    def __str__(self) -> str:
        return f"subscription of {self.user}"


class Notice(models.Model):
    """One notification. An unwanted one is stored too, so that its cause is handled only once."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    experiment = models.ForeignKey(Experiment, models.CASCADE, null=True, related_name="+")
    account = models.ForeignKey(Account, models.CASCADE, null=True, related_name="+")
    occasion = models.CharField(max_length=10, choices=Occasion)
    is_current = models.BooleanField(default=True)  # until a rerun, or the sign-in
    is_wanted = models.BooleanField()
    subject = models.CharField(max_length=300)
    text = models.TextField()
    path = models.CharField(max_length=200)  # of its page, below the portal's address
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["-id"]
        constraints = [
            models.UniqueConstraint(
                fields=[about, "occasion"],
                condition=models.Q(is_current=True),
                name=f"one_notice_of_{about}",
            )
            for about in ("experiment", "account")
        ]

    def __str__(self) -> str:
        return self.subject


class Delivery(models.Model):
    """Tracks sending a notice by e-mail or webhook."""

    class Channel(models.TextChoices):
        EMAIL = "email", "E-mail"
        WEBHOOK = "webhook"

    notice = models.ForeignKey(Notice, models.CASCADE, related_name="deliveries")
    channel = models.CharField(max_length=10, choices=Channel)
    tries = models.PositiveIntegerField(default=0)
    due_at = models.DateTimeField(null=True, default=timezone.now, db_index=True)  # None: done
    sent_at = models.DateTimeField(null=True)
    error = models.TextField(blank=True)

    class Meta:
        ordering = ["id"]
        verbose_name_plural = "deliveries"

    def __str__(self) -> str:
        return self.channel

from django.conf import settings
from django.db import models
from django.utils import timezone


class SignInLink(models.Model):
    """A link that signs its user in once. Only the hash of its secret is kept."""

    digest = models.CharField(max_length=64, primary_key=True)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"sign-in link of {self.user}"


class Identity(models.Model):
    """A user's issuer and subject at an OpenID Connect provider. Sign-ins match on these alone."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="identities")
    issuer = models.CharField(max_length=400)
    subject = models.CharField(max_length=255, help_text="The provider's `sub` claim.")
    # The last sign-in or successful recheck. Null once the provider has refused.
    confirmed_at = models.DateTimeField(null=True, default=timezone.now, editable=False)
    encrypted_refresh_token = models.TextField(blank=True, editable=False)
    refresh_expires_at = models.DateTimeField(null=True, editable=False)

    class Meta:
        verbose_name = "single sign-on identity"
        verbose_name_plural = "single sign-on identities"
        constraints = [models.UniqueConstraint(fields=["issuer", "subject"], name="one_identity")]

    def __str__(self) -> str:
        return f"{self.subject} at {self.issuer}"


class Tick(models.Model):
    """One row: when a tick of beat last reached a worker."""

    at = models.DateTimeField()

    def __str__(self) -> str:
        return f"tick at {self.at}"


class AccessHold(models.Model):
    """Blocks a user's password and single sign-on until a superuser has reviewed their access.

    A restore adds one for every user when it cannot know what was revoked after the backup.
    """

    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")

    MESSAGE = (
        "This portal has been restored from a backup, and its administrator must confirm your "
        "access before you can sign in. An administrator gets a link with `qboard admin NAME`."
    )

    def __str__(self) -> str:
        return f"hold on {self.user}"

import re

from django.conf import settings
from django.core.validators import RegexValidator
from django.db import models
from django.urls import reverse

from clusters.models.site import UPLOADS, Cluster, plain_path
from clusters.transports import keys

login_name = RegexValidator(r"\A[A-Za-z0-9_][A-Za-z0-9._@-]*\Z", "That is not a login name.")


class _RealAccounts(models.Manager["Account"]):
    def get_queryset(self) -> models.QuerySet["Account"]:
        return super().get_queryset().exclude(cluster__name=UPLOADS)


class Account(models.Model):
    """One user's login on one cluster."""

    class Status(models.TextChoices):
        UNTESTED = "untested", "Not tested"
        OK = "ok", "Connected"
        UNREACHABLE = "unreachable"  # retried, with back-off
        # Only a person can clear these three, so the portal stops trying.
        NEEDS_SIGN_IN = "needs_sign_in", "Needs sign-in"
        REFUSED = "refused", "Login refused"
        SUSPENDED = "suspended"

    BLOCKED = (Status.NEEDS_SIGN_IN, Status.REFUSED, Status.SUSPENDED)

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="accounts")
    cluster = models.ForeignKey(Cluster, models.PROTECT, related_name="accounts")
    username = models.CharField("login name", max_length=100, validators=[login_name])
    allocation = models.CharField(
        "account to charge",
        max_length=100,
        blank=True,
        help_text="The scheduler's -A or --account, for experiments that name none.",
    )
    workdir = models.CharField(
        "work directory",
        max_length=300,
        blank=True,
        validators=[plain_path],
        help_text="Leave empty for the cluster's.",
    )
    encrypted_key = models.TextField(blank=True, editable=False)
    public_key = models.TextField(blank=True, editable=False)
    certificate = models.TextField(blank=True, editable=False)
    is_interactive = models.BooleanField(
        default=False, editable=False
    )  # its last login needed a password or a code
    status = models.CharField(
        max_length=20, choices=Status, default=Status.UNTESTED, editable=False
    )
    problem = models.TextField(blank=True, editable=False)
    # Why its last self-test failed, although the login worked
    test_failure = models.TextField(blank=True, editable=False)

    objects = _RealAccounts()
    with_uploads = models.Manager["Account"]()

    class Meta:
        ordering = ["cluster", "username"]
        constraints = [models.UniqueConstraint(fields=["user", "cluster"], name="one_account")]

    def __str__(self) -> str:
        return f"{self.username}@{self.cluster}"

    def get_absolute_url(self) -> str:
        return reverse("account", args=[self.pk])

    @property
    def fingerprint(self) -> str:
        return self.public_key and keys.fingerprint(self.public_key)

    @property
    def status_text(self) -> str:
        has_failed = self.status == self.Status.OK and self.test_failure
        return "Self-test failed" if has_failed else self.get_status_display()

    @property
    def is_blocked(self) -> bool:
        return self.status in self.BLOCKED

    @property
    def work_path(self) -> str:
        """Where its experiments live. It may start with `~/` or a variable: see `shell.path`."""
        workdir = self.workdir or self.cluster.workdir
        return re.sub(r"\{user\}|\$USER\b|\$\{USER\}", self.username, workdir)

    @property
    def lacks_privilege(self) -> bool:
        return self.cluster.acts_as_portal and not self.user.is_superuser

    @property
    def forbidden(self) -> str:
        """The reason why this account may not start work, if there is one."""
        if not self.user.is_active:
            return "Its user has been deactivated."
        if self.lacks_privilege:
            return (
                f"Cluster {self.cluster} runs jobs as the portal's own Unix user, "
                "so only superusers may use it."
            )
        return ""

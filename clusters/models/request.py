from django.conf import settings
from django.db import models
from django.utils import timezone

from clusters.models.account import Account
from clusters.models.site import Cluster


class Request(models.Model):
    """Something that a page needs from a cluster. A worker serves it while the page polls."""

    class State(models.TextChoices):
        WAITING = "waiting"
        SERVING = "serving"
        ASKING = "asking"  # the server has a question for the user
        DONE = "done"
        FAILED = "failed"

    OPEN = (State.WAITING, State.SERVING, State.ASKING)

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="requests")
    # The requesting user's account. Only a request for host keys has none.
    account = models.ForeignKey(Account, models.CASCADE, null=True, related_name="requests")
    kind = models.CharField(max_length=30)
    arguments = models.JSONField(default=dict)
    result = models.JSONField(default=dict)
    error = models.TextField(blank=True)

    state = models.CharField(max_length=10, choices=State, default=State.WAITING, db_index=True)
    worker = models.CharField(max_length=100, blank=True)
    created_at = models.DateTimeField(default=timezone.now, db_index=True)
    due_at = models.DateTimeField(default=timezone.now)  # not served before
    sent_at = models.DateTimeField(default=timezone.now)  # when its task was last sent
    deadline = models.DateTimeField()  # of the present state

    challenge = models.JSONField(default=dict)
    sealing_key = models.CharField(
        max_length=64, blank=True
    )  # a public key, used for one challenge
    sealed_answer = models.TextField(blank=True)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"{self.kind} on {self.cluster}"

    @property
    def is_open(self) -> bool:
        return self.state in self.OPEN

"""Workers, their leases on accounts, and how much each cluster is used."""

from datetime import datetime, timedelta
from typing import Any

from django.db import models, transaction
from django.db.models import Exists, F, Q
from django.db.models.signals import post_delete, post_save
from django.dispatch import receiver
from django.utils import timezone

from clusters.models.account import Account
from clusters.models.site import Cluster, Queue

FURTHER_PROCESS = "-process"  # with a number, it ends the names of all but a worker's first process
WORKER_SILENCE = timedelta(seconds=30)
CLOCK_TOLERANCE = timedelta(seconds=5)  # a time stamp further ahead shows that a clock was set back


def _seen_near(moment: datetime, gap: timedelta) -> Q:
    return Q(seen_at__range=(moment - gap, moment + gap))


class WorkerQuerySet(models.QuerySet["Worker"]):
    def alive(self) -> "WorkerQuerySet":
        return self.filter(_seen_near(timezone.now(), WORKER_SILENCE))

    def presumed_alive(self, by: str) -> "WorkerQuerySet":
        """All, while the heartbeat of the worker `by` is late too.

        A jump of the clock or an outage of the database silences every worker. Taking over from
        the others then would end logins that need a person.
        """
        return self.filter(_seen_near(timezone.now(), WORKER_SILENCE) | Exists(self._late(by)))

    def record_heartbeat(self, name: str) -> None:
        """After a gap, those that were alive before it get time to show that they still are."""
        now = timezone.now()
        if late := self._late(name).first():
            self.filter(_seen_near(late.seen_at, WORKER_SILENCE)).update(seen_at=now)
        elif not self.filter(name=name).update(seen_at=now):
            self.create(name=name, seen_at=now)

    def _late(self, name: str) -> "WorkerQuerySet":
        return self.filter(name=name).exclude(_seen_near(timezone.now(), WORKER_SILENCE / 2))


class Worker(models.Model):
    """A Celery worker's heartbeat. Its name is also the name of its own queue."""

    name = models.CharField(max_length=100, primary_key=True)
    seen_at = models.DateTimeField()

    objects = WorkerQuerySet.as_manager()

    def __str__(self) -> str:
        return self.name


class Lease(models.Model):
    """An account's sync state. It is a separate row, so that no form can save a stale copy."""

    account = models.OneToOneField(Account, models.CASCADE, primary_key=True, related_name="lease")
    holder = models.CharField(max_length=100, blank=True)  # the worker with the connection
    epoch = models.PositiveBigIntegerField(default=0)
    until = models.DateTimeField(null=True)  # set while a cycle runs
    due_at = models.DateTimeField(null=True, db_index=True)
    scheduled_at = models.DateTimeField(null=True)  # when `due_at` was set
    # Something other than the cycle has changed the account's work, so a control pass is due.
    needs_control = models.BooleanField(default=False)
    polled_at = models.DateTimeField(null=True)  # answered or not
    answered_at = models.DateTimeField(null=True)
    poll_problem = models.TextField(blank=True)
    failures = models.PositiveIntegerField(default=0)  # cycles in a row
    clock_origin = models.FloatField(null=True)  # see `experiments.engine.clocks`
    clock_offset = models.DurationField(default=timedelta)  # the cluster's clock less the portal's
    # The user is deactivated. The login is kept only to cancel their jobs and record the results.
    is_ending_jobs = models.BooleanField(default=False)

    def __str__(self) -> str:
        return f"lease of {self.account_id}"


@receiver([post_save, post_delete], sender=Queue)
def _request_control_passes(instance: Queue, **kwargs: Any) -> None:
    """Runs may be waiting for the queue's limit on jobs."""
    leases = Lease.objects.filter(account__cluster=instance.cluster_id)
    # A cycle locks its lease before the cluster, which this transaction may have locked.
    transaction.on_commit(lambda: leases.update(needs_control=True), robust=True)


class Usage(models.Model):
    """What the portal asked of a cluster in one hour."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="usage")
    hour = models.DateTimeField()
    logins = models.PositiveIntegerField(default=0)
    scheduler_calls = models.PositiveIntegerField(default=0)
    points = models.PositiveBigIntegerField(default=0)  # stored from its runs' files

    class Meta:
        verbose_name_plural = "usage"
        ordering = ["-hour"]
        constraints = [models.UniqueConstraint(fields=["cluster", "hour"], name="one_usage_hour")]

    def __str__(self) -> str:
        return f"{self.cluster} at {self.hour:%Y-%m-%d %H:00}"

    @classmethod
    def add(
        cls, cluster: Cluster, *, logins: int = 0, scheduler_calls: int = 0, points: int = 0
    ) -> None:
        hour = timezone.now().replace(minute=0, second=0, microsecond=0)
        counts = {"logins": logins, "scheduler_calls": scheduler_calls, "points": points}
        sums = {name: F(name) + count for name, count in counts.items() if count}
        row = cls.objects.filter(cluster=cluster, hour=hour)
        if sums and not row.update(**sums):
            cls.objects.get_or_create(cluster=cluster, hour=hour)
            row.update(**sums)

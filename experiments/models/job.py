"""Scheduler jobs, and the runs inside them."""

import secrets
from datetime import datetime
from typing import ClassVar

from django.db import models
from django.db.models.functions import Coalesce
from django.utils import timezone

from clusters import schedulers
from clusters.schedulers import JobState
from clusters.schedulers.base import JobRef, Scheduler
from experiments.jobscript import layout
from experiments.models.experiment import Experiment
from experiments.models.project import RestrictedQuerySet
from experiments.models.run import Run
from experiments.models.states import JOB_TRANSITIONS, JobPhase

# The day on which a job is charged. A requeue has cleared its start.
CHARGED_AT = Coalesce("started_at", "alive_at", "created_at")


def new_token() -> str:
    return secrets.token_hex(6)  # with `qb-`, the 15 characters that old PBS allows in a name


class Job(models.Model):
    """One scheduler job. It carries one run, or many when the experiment is packed."""

    EXPERIMENT_PATH: ClassVar[str] = "experiment__"

    experiment = models.ForeignKey(Experiment, models.CASCADE, related_name="jobs")
    token = models.CharField(max_length=12, unique=True, default=new_token)
    script = models.TextField()
    # Set once its experiment has moved on to another scheduler
    former_scheduler = models.CharField(max_length=20, blank=True)
    cpus = models.PositiveIntegerField()
    nodes = models.PositiveIntegerField()
    created_at = models.DateTimeField(default=timezone.now)

    phase = models.CharField(
        max_length=10, choices=JobPhase, default=JobPhase.UNSENT, db_index=True
    )
    tries = models.PositiveIntegerField(default=1)  # the submit command runs once for each
    unanswered = models.PositiveIntegerField(default=0)  # tries whose outcome was never learnt
    sent_at = models.DateTimeField(null=True)  # of the current try
    retry_at = models.DateTimeField(null=True)
    scheduler_id = models.CharField(max_length=200, blank=True, db_index=True)
    cancel_wanted = models.BooleanField(default=False)
    is_marked = models.BooleanField(default=False)  # it has the marker that a starting job obeys
    cancel_sent_at = models.DateTimeField(null=True)
    spool_closed = models.BooleanField(default=False)

    # What the scheduler last said
    state = models.CharField(max_length=10, blank=True)
    cause = models.CharField(max_length=20, blank=True)
    exit_code = models.IntegerField(null=True)
    comment = models.TextField(blank=True)
    answer = models.TextField(blank=True)
    checked_at = models.DateTimeField(null=True)
    left_at = models.DateTimeField(null=True)  # when it was first seen ended or gone
    asked_at = models.DateTimeField(null=True)  # answered or not
    history_asked_at = models.DateTimeField(null=True)

    # What its journal said, by the cluster's clock
    started_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)
    signal = models.CharField(max_length=10, blank=True)
    seen_at = models.DateTimeField(null=True)  # when the portal learnt of the start
    alive_at = models.DateTimeField(null=True)  # when a poll last knew it to run
    counted_to = models.DateTimeField(null=True)
    node_seconds = models.FloatField(default=0)

    objects: ClassVar[RestrictedQuerySet["Job"]] = RestrictedQuerySet.as_manager()  # type: ignore[assignment]

    class Meta:
        ordering = ["id"]
        indexes = [models.Index(fields=["experiment", "node_seconds"])]

    def __str__(self) -> str:
        return self.scheduler_id or self.name

    @property
    def name(self) -> str:
        return f"qb-{self.token}"

    @property
    def directory(self) -> str:
        return layout.job_directory(self.experiment.directory, self.token)

    @property
    def ref(self) -> JobRef:
        earliest = min(self.created_at, self.started_at or self.created_at)  # of the two clocks
        return JobRef(self.scheduler_id, self.name, self.directory, earliest)

    @property
    def scheduler(self) -> Scheduler:
        """The one that it was written for, whatever the cluster has now."""
        return schedulers.get(self.former_scheduler or self.experiment.site["scheduler"])

    @property
    def has_left(self) -> bool:
        return self.state in (JobState.ENDED, JobState.GONE)

    @property
    def ended_freely(self) -> bool:
        """It reached the end of its script, so the scheduler has nothing to add."""
        return self.ended_at is not None and not self.signal

    def move(self, phase: JobPhase, **changes: object) -> None:
        """Save a new phase, and the fields that change with it. Nothing else writes `phase`.

        Raises `ValueError` for a move that `JOB_TRANSITIONS` does not list.
        """
        if phase != self.phase and phase not in JOB_TRANSITIONS[self.phase]:
            raise ValueError(f"Job {self.pk} cannot go from {self.phase} to {phase}.")
        self.phase = phase
        for name, value in changes.items():
            setattr(self, name, value)
        self.save(update_fields=["phase", *changes])

    def count_to(self, moment: datetime) -> None:
        """Charge it for running until `moment`. The caller saves."""
        if self.counted_to:
            seconds = (moment - self.counted_to).total_seconds()
            self.node_seconds = max(self.node_seconds + self.nodes * seconds, 0)
            self.counted_to = moment

    def ran_at(self, moment: datetime | None) -> None:
        """Charge it until a moment at which it was known to run. The caller saves."""
        if moment and self.counted_to and moment > self.counted_to and not self.ended_at:
            self.count_to(moment)


class Attempt(models.Model):
    """One run inside one job."""

    EXPERIMENT_PATH: ClassVar[str] = "run__experiment__"

    run = models.ForeignKey(Run, models.CASCADE, related_name="attempts")
    job = models.ForeignKey(Job, models.CASCADE, related_name="attempts")
    number = models.PositiveIntegerField()  # from 1; names its directory
    is_open = models.BooleanField(default=True, db_index=True)
    delivered = models.BooleanField(default=False)  # put into a packed job's spool
    stop_sent = models.BooleanField(default=False)
    outcome = models.CharField(max_length=30, blank=True)  # the reason it closed with

    hosts = models.JSONField(default=list)
    started_at = models.DateTimeField(null=True)
    seen_at = models.DateTimeField(null=True)  # when the portal learnt of the start
    cut_off_at = models.DateTimeField(null=True)  # its end, if it has left no exit record
    hunt_at = models.DateTimeField(null=True)  # when to look for new files next
    hunted_at = models.DateTimeField(null=True)

    # Its exit record
    ended_at = models.DateTimeField(null=True)
    end_seen_at = models.DateTimeField(null=True)  # or when the portal stopped waiting for it
    exit_code = models.IntegerField(null=True)
    signal = models.CharField(max_length=10, blank=True)
    failed_rank = models.PositiveIntegerField(null=True)
    failure = models.CharField(max_length=10, blank=True)  # module, setup, walltime or stopped
    failure_detail = models.TextField(blank=True)
    rank_exits = models.JSONField(default=dict)
    timeline = models.JSONField(null=True)

    objects: ClassVar[RestrictedQuerySet["Attempt"]] = RestrictedQuerySet.as_manager()  # type: ignore[assignment]

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(fields=["run", "number"], name="one_attempt_number"),
            models.UniqueConstraint(
                fields=["run"], condition=models.Q(is_open=True), name="one_open_attempt"
            ),
        ]

    def __str__(self) -> str:
        return f"attempt {self.number}"

    @property
    def ran_until(self) -> datetime | None:
        return self.ended_at or self.cut_off_at

    @property
    def seconds(self) -> float | None:
        end = self.ran_until or (self.run.cluster_now if self.is_open else None)
        if not (self.started_at and end):
            return None
        return round(max((end - self.started_at).total_seconds(), 0), 3)

    @property
    def task(self) -> str:
        """Its name in a packed job's spool."""
        return f"{self.run.number:06}-{self.number}"

    @property
    def directory(self) -> str:
        return layout.attempt_directory(self.job.experiment.directory, self.run.number, self.number)

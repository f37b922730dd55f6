"""Scheduler jobs, and the runs inside them."""

import re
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

# The time to which usage reports assign a job's cost. A requeued job has no `started_at`.
CHARGED_AT = Coalesce("started_at", "alive_at", "created_at")


def new_token() -> str:
    return secrets.token_hex(6)  # with `qb-`, the 15 characters that old PBS allows in a name


class Job(models.Model):
    """One scheduler job. It carries one run, or many when the experiment is packed.

    `phase` is how far the portal has got with it, and changes only through `move`. `state` is what
    the scheduler last reported. Times are by the portal's clock, except where the cluster's is
    named.
    """

    EXPERIMENT_PATH: ClassVar[str] = "experiment__"

    class Tracking(models.TextChoices):
        """What says when it started and how it ended."""

        JOURNAL = "journal"  # qboard's own script
        SCHEDULER = "scheduler"  # it was sent by hand
        NONE = "none"  # it stands for a folder of results

    experiment = models.ForeignKey(Experiment, models.CASCADE, related_name="jobs")
    tracking = models.CharField(max_length=10, choices=Tracking, default=Tracking.JOURNAL)
    # Names the job and its directory, so that it can be found without the scheduler's id.
    token = models.CharField(max_length=12, unique=True, default=new_token)
    script = models.TextField()
    # The scheduler that it was written for, if its experiment now uses another.
    former_scheduler = models.CharField(max_length=20, blank=True)
    cpus = models.PositiveIntegerField()
    nodes = models.PositiveIntegerField()
    created_at = models.DateTimeField(default=timezone.now)
    phase = models.CharField(
        max_length=10, choices=JobPhase, default=JobPhase.UNSENT, db_index=True
    )

    # Of a job that qboard did not send. The paths are the user's, so they are only ever read.
    given_name = models.TextField(blank=True)
    work_directory = models.TextField(blank=True)  # absolute; empty if it is not known
    log_paths = models.JSONField(default=list)  # absolute: standard output, then standard error
    # It wrote to standard output for longer after its last error output than it had run before.
    went_on_printing = models.BooleanField(default=False)
    # With the id, these two tell it from a later job that gets the same id.
    submitted_at = models.DateTimeField(null=True)  # by the cluster's clock
    restarts = models.PositiveIntegerField(default=0)

    # Submission. Each try runs the scheduler's submit command at most once.
    tries = models.PositiveIntegerField(default=1)  # the number of the current try
    unanswered = models.PositiveIntegerField(default=0)  # tries whose outcome was never learnt
    sent_at = models.DateTimeField(null=True)  # when the current try was sent, if it was
    retry_at = models.DateTimeField(null=True)  # after a deferral, the earliest next try
    scheduler_id = models.CharField(max_length=200, blank=True, db_index=True)
    # Which of the scheduler's clusters has it, if the answer to its submission has named one
    scheduler_cluster = models.CharField(max_length=200, blank=True, default="")
    # Of a step's job that the scheduler holds: [job token, run number] for each run that it awaits
    awaits = models.JSONField(default=list, blank=True)

    # Stopping, which can be asked for in any phase.
    cancel_wanted = models.BooleanField(default=False)  # it must end, or never start
    is_marked = models.BooleanField(default=False)  # its cancel marker is written, or cannot be
    cancel_sent_at = models.DateTimeField(null=True)  # when the scheduler was last asked to end it
    spool_closed = models.BooleanField(default=False)  # packed: told that no more runs will come

    # What the scheduler last reported.
    state = models.CharField(max_length=10, blank=True)  # a `JobState`; empty before a poll
    cause = models.CharField(max_length=20, blank=True)  # a `Cause`, if the scheduler ended it
    exit_code = models.IntegerField(null=True)
    comment = models.TextField(blank=True)  # why it waits or ended, in the scheduler's words
    answer = models.TextField(blank=True)  # the raw record, for admins
    checked_at = models.DateTimeField(null=True)  # the last poll that gave its state
    left_at = models.DateTimeField(null=True)  # first seen ended or gone; starts the grace period
    asked_at = models.DateTimeField(null=True)  # the last status or name query, answered or not
    history_asked_at = models.DateTimeField(null=True)  # the last query of the accounting history

    # Of its latest start, by the source that `tracking` names. A requeue clears these.
    started_at = models.DateTimeField(null=True)  # by the cluster's clock
    ended_at = models.DateTimeField(null=True)  # by the cluster's clock
    signal = models.CharField(max_length=10, blank=True)  # the signal that ended its script
    seen_at = models.DateTimeField(null=True)  # when the portal read the start

    # Its cost, by the cluster's clock.
    alive_at = models.DateTimeField(null=True)  # the latest time at which a poll knew it to run
    counted_to = models.DateTimeField(null=True)  # `node_seconds` covers the time up to here
    node_seconds = models.FloatField(default=0)  # over all its starts

    objects: ClassVar[RestrictedQuerySet["Job"]] = RestrictedQuerySet.as_manager()  # type: ignore[assignment]

    class Meta:
        ordering = ["id"]
        indexes = [models.Index(fields=["experiment", "node_seconds"])]

    def __str__(self) -> str:
        return self.scheduler_id or self.name

    @property
    def name(self) -> str:
        return self.given_name or layout.job_name(self.token)

    @staticmethod
    def token_in(name: str) -> str:
        """Empty unless it is the name of a job that qboard sent."""
        token = name[-12:]
        return (
            token if re.fullmatch("[0-9a-f]{12}", token) and name == layout.job_name(token) else ""
        )

    @property
    def has_journal(self) -> bool:
        return self.tracking == self.Tracking.JOURNAL

    @property
    def directory(self) -> str:
        """For qboard's own files about it."""
        return layout.job_directory(self.experiment.directory, self.token)

    @property
    def ref(self) -> JobRef:
        earliest = min(self.created_at, self.started_at or self.created_at)  # of the two clocks
        return JobRef(self.scheduler_id, self.name, self.directory, earliest)

    @property
    def scheduler(self) -> Scheduler:
        """The one that it was written for, whatever the cluster has now."""
        site = self.experiment.site
        adapter = schedulers.get(self.former_scheduler or site["scheduler"])
        directives = [*site["resources"]["directives"], *site["directives"]]
        return adapter.routed(directives, self.scheduler_cluster)

    @property
    def is_packed(self) -> bool:
        return self.experiment.spec.pack is not None

    @property
    def has_left(self) -> bool:
        """Whether the scheduler reports it as ended, or no longer lists it."""
        return self.state in (JobState.ENDED, JobState.GONE)

    @property
    def ended_normally(self) -> bool:
        """Whether it reached the end of its script without a signal."""
        return self.ended_at is not None and not self.signal

    def move(self, phase: JobPhase, **changes: object) -> None:
        """Save a new phase, and the fields that change with it. Only `reopen` also does.

        Raises `ValueError` for a move that `JOB_TRANSITIONS` does not list.
        """
        if phase != self.phase and phase not in JOB_TRANSITIONS[self.phase]:
            raise ValueError(f"Job {self.pk} cannot go from {self.phase} to {phase}.")
        self.phase = phase
        for name, value in changes.items():
            setattr(self, name, value)
        self.save(update_fields=["phase", *changes])

    def reopen(self) -> None:
        """Have an imported folder read again. No job of a scheduler ever leaves `CLOSED`."""
        if self.tracking != self.Tracking.NONE:
            raise ValueError(f"Job {self.pk} is no imported folder.")
        self.phase, self.state, self.ended_at = JobPhase.ACCEPTED, "", None
        self.cancel_wanted = False
        self.save(update_fields=["phase", "state", "ended_at", "cancel_wanted"])

    def charge_until(self, moment: datetime) -> None:
        """Charge it up to `moment`. An earlier moment takes a charge back. The caller saves."""
        if self.counted_to:
            seconds = (moment - self.counted_to).total_seconds()
            self.node_seconds = max(self.node_seconds + self.nodes * seconds, 0)
            self.counted_to = moment

    def charge_if_later(self, moment: datetime | None) -> None:
        """Charge a running job up to `moment`, unless that is charged already. The caller saves."""
        if moment and self.counted_to and moment > self.counted_to and not self.ended_at:
            self.charge_until(moment)


class Attempt(models.Model):
    """One execution of a run in a job. A retry, a requeue or a rerun makes another."""

    EXPERIMENT_PATH: ClassVar[str] = "run__experiment__"

    run = models.ForeignKey(Run, models.CASCADE, related_name="attempts")
    job = models.ForeignKey(Job, models.CASCADE, related_name="attempts")
    number = models.PositiveIntegerField()  # from 1; names its directory
    is_open = models.BooleanField(default=True, db_index=True)  # until it is settled
    delivered = models.BooleanField(default=False)  # packed: it is in its job's spool
    stop_sent = models.BooleanField(default=False)  # packed: its stop file is written
    outcome = models.CharField(max_length=30, blank=True)  # the reason with which it was closed

    hosts = models.JSONField(default=list)
    started_at = models.DateTimeField(null=True)  # by the cluster's clock
    seen_at = models.DateTimeField(null=True)  # when the portal read the start
    cut_off_at = models.DateTimeField(null=True)  # its end, if it has left no exit record
    scan_at = models.DateTimeField(null=True)  # when to scan its directory for new files next
    scanned_at = models.DateTimeField(null=True)  # the last such scan

    # Its exit record.
    ended_at = models.DateTimeField(null=True)  # by the cluster's clock
    end_seen_at = models.DateTimeField(null=True)  # when the portal read it, or stopped waiting
    exit_code = models.IntegerField(null=True)
    signal = models.CharField(max_length=10, blank=True)
    failed_rank = models.PositiveIntegerField(null=True)  # the first to exit with an error
    # Set if qboard's script, not the command, ended it. `outcomes._exited` lists the values.
    failure = models.CharField(max_length=10, blank=True)
    failure_detail = models.TextField(blank=True)  # the module or command that failed
    rank_exits = models.JSONField(default=dict)  # exit codes by rank
    timeline = models.JSONField(null=True)  # a summary of its Horovod timeline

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
        if not self.job.has_journal:
            return self.job.work_directory
        return layout.attempt_directory(self.job.experiment.directory, self.run.number, self.number)

import json
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any, ClassVar

from django.contrib.auth.models import User
from django.db import models
from django.db.models import Case, F, Value, When
from django.urls import reverse
from django.utils import timezone

from experiments import masking
from experiments.models.event import Event, EventKind
from experiments.models.experiment import Experiment
from experiments.models.project import RestrictedQuerySet
from experiments.models.states import FINAL, RUN_TRANSITIONS, RunState

MAX_WARNINGS = 20


class Run(models.Model):
    """One set of parameters, its state and its objective."""

    EXPERIMENT_PATH: ClassVar[str] = "experiment__"

    experiment = models.ForeignKey(Experiment, models.CASCADE, related_name="runs")
    number = models.PositiveIntegerField()  # from 1; names its directory
    label = models.CharField(max_length=200)
    params_json = models.TextField()  # text, since PostgreSQL's JSON reorders keys and loses 1.0
    # The number of its group's first run, or null if it is alone; see `services.grouping`
    group_number = models.PositiveIntegerField(null=True, blank=True)

    state = models.CharField(max_length=10, choices=RunState, default=RunState.WAITING)
    reason = models.CharField(max_length=30, blank=True)
    message = models.TextField(blank=True)
    exit_code = models.IntegerField(null=True)
    stop_reason = models.CharField(max_length=30, blank=True)  # set once it is asked to stop
    stop_message = models.TextField(blank=True)
    cut_offs = models.PositiveIntegerField(default=0)  # times that a packed job ended under it
    retries = models.PositiveIntegerField(default=0)  # how many of the file's `retries` are used
    continuations = models.PositiveIntegerField(default=0)  # past a walltime, or after a requeue
    requeues = models.PositiveIntegerField(default=0)  # counted here if it has no `continuation`
    # The attempt of its latest rerun. That starts in a new directory, and later ones resume there.
    first_attempt = models.PositiveIntegerField(default=1)
    # The finished run that it trains further, and the directory whose files it starts with
    continues = models.ForeignKey("self", models.SET_NULL, null=True, blank=True, related_name="+")
    continued_directory = models.TextField(blank=True)
    # In a step: the parent's run whose files and parameters it gets, once that is known
    input_run = models.ForeignKey("self", models.SET_NULL, null=True, blank=True, related_name="+")
    # It had ended when its experiment was last extended or rerun, so it causes no new notice.
    predates_reopening = models.BooleanField(default=False)
    is_paused = models.BooleanField(default=False)  # it gets no job until it is resumed
    warnings = models.JSONField(default=list)
    notes = models.TextField(blank=True)

    printed_result = models.CharField(max_length=32, blank=True)  # its last `result:` line
    objective_text = models.CharField(max_length=32, blank=True)  # SQLite turns NaN into NULL
    score = models.FloatField(null=True)  # the objective if finite, signed so that less is better

    # By its jobs' clocks; see `experiments.engine.timing`
    started_at = models.DateTimeField(null=True)  # of its first attempt
    finished_at = models.DateTimeField(null=True)
    time_spent = models.DurationField(null=True)  # in attempts that have ended, once one has
    running_since = models.DateTimeField(null=True)  # the start of a later attempt, while it runs
    clock_offset = models.DurationField(default=timedelta)  # cluster's clock minus the portal's

    objects: ClassVar[RestrictedQuerySet["Run"]] = RestrictedQuerySet.as_manager()  # type: ignore[assignment]

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["experiment", "number"], name="one_number")]
        indexes = [
            models.Index(fields=["experiment", "state"]),
            models.Index(fields=["experiment", "state", "reason"]),  # covers counts by reason
            models.Index(fields=["experiment", "score", "id"]),
        ]

    def __str__(self) -> str:
        return self.label

    def get_absolute_url(self) -> str:
        return reverse("run", args=[self.pk])

    @property
    def params(self) -> dict[str, Any]:
        params: dict[str, Any] = json.loads(self.params_json)
        return params

    @property
    def objective(self) -> float | None:
        return float(self.objective_text) if self.objective_text else None

    @property
    def finished(self) -> bool:
        return self.state in FINAL

    @property
    def cluster_now(self) -> datetime:
        offset: timedelta = self.clock_offset
        return timezone.now() + offset

    @property
    def seconds(self) -> float | None:
        """The time that its attempts have run, without the waits between them."""
        if self.started_at is None:
            return None
        if self.time_spent is None:
            spent = (self.finished_at or self.cluster_now) - self.started_at
        elif self.running_since is None:
            spent = self.time_spent
        else:
            spent = self.time_spent + (self.cluster_now - self.running_since)
        return round(max(spent.total_seconds(), 0), 3)

    @staticmethod
    def seconds_expression() -> Case:
        """`seconds` as a duration that the database can sort by."""
        now, offset = Value(timezone.now()), F("clock_offset")
        return Case(
            When(time_spent=None, finished_at=None, then=now - F("started_at") + offset),
            When(time_spent=None, then=F("finished_at") - F("started_at")),
            When(running_since=None, then=F("time_spent")),
            default=now - F("running_since") + offset + F("time_spent"),
            output_field=models.DurationField(),
        )

    def move(
        self,
        state: RunState,
        reason: str = "",
        message: str = "",
        *,
        user: User | None = None,
        at: datetime | None = None,
    ) -> None:
        """Change state, or only the reason for it. The caller holds the account's lock."""
        message = masking.text(message)
        if (state, reason, message) == (self.state, self.reason, self.message):
            return
        if state != self.state and state not in RUN_TRANSITIONS[self.state]:
            raise ValueError(f"Run {self.pk} cannot go from {self.state} to {state}.")
        if (state, reason) != (self.state, self.reason):
            Event.record(self, EventKind(state), message, user=user)
        self.state, self.reason, self.message = state, reason, message
        self.finished_at = (at or timezone.now()) if state in FINAL else None
        self.save(update_fields=["state", "reason", "message", "finished_at"])

    def stop(self, reason: str, message: str) -> None:
        """Ask the sync cycle to end it. A later request does not replace the first reason."""
        live = Run.objects.filter(pk=self.pk, stop_reason="").exclude(state__in=FINAL)
        live.update(stop_reason=reason, stop_message=message)

    def warn(self, warnings: Iterable[str]) -> None:
        merged = list(dict.fromkeys([*self.warnings, *warnings]))[:MAX_WARNINGS]
        if merged != self.warnings:
            self.warnings = merged
            self.save(update_fields=["warnings"])

"""An experiment's history. `Event.record` and `Event.record_for_runs` are its only writers."""

from collections.abc import Iterable
from enum import StrEnum
from typing import ClassVar

from django.conf import settings
from django.contrib.auth.models import User
from django.db import models
from django.utils import timezone

from experiments.models.project import RestrictedQuerySet


class EventKind(StrEnum):
    """The values are stored, and the API shows them, so they must not change."""

    # A run or an experiment entered this state.
    WAITING = "waiting"
    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"
    STOPPED = "stopped"
    LOST = "lost"

    # A user asked for this. CANCEL on a job: the portal asked the scheduler to end it.
    SUBMITTED = "submitted"
    ATTACHED = "attached"
    IMPORTED = "imported"
    CANCEL = "cancel"
    PAUSE = "pause"
    RESUME = "resume"
    EXTEND = "extend"
    RERUN = "rerun"
    CONTINUED = "continued"
    RENAMED = "renamed"
    NOTES_EDITED = "notes_edited"
    NOTES_REMOVED = "notes_removed"
    TAGGED = "tagged"
    UNTAGGED = "untagged"
    ARCHIVED = "archived"
    UNARCHIVED = "unarchived"
    MOVED = "moved"
    OBJECTIVE_CHANGED = "objective_changed"
    PATTERNS_CHANGED = "patterns_changed"
    DELETE_REQUESTED = "delete_requested"

    # The portal did this to an experiment.
    FROZEN = "frozen"
    RECONCILED = "reconciled"
    EXHAUSTED = "exhausted"
    OBJECTIVE_CHOSEN = "objective_chosen"
    LOGS_REMOVED = "logs_removed"
    POINTS_REMOVED = "points_removed"

    # What became of a job's submission.
    ACCEPTED = "accepted"
    DEFERRED = "deferred"
    UNKNOWN = "unknown"
    ADOPTED = "adopted"
    REQUEUED = "requeued"

    # A job was abandoned for this `Reason` before the scheduler had it. CANCELLED is one too.
    REFUSED = "refused"
    PAUSED = "paused"
    BUDGET = "budget"
    HALTED = "halted"
    CODE = "code"
    WORKDIR = "workdir"
    JOB_FAILED = "job_failed"

    # The scheduler reported this `JobState`.
    JOB_QUEUED = "job queued"
    JOB_HELD = "job held"
    JOB_RUNNING = "job running"
    JOB_ENDING = "job ending"
    JOB_ENDED = "job ended"
    JOB_GONE = "job gone"


class Event(models.Model):
    """One change of state or one action. Rows are only added. With no user, the portal acted."""

    EXPERIMENT_PATH: ClassVar[str] = "experiment__"

    experiment = models.ForeignKey("Experiment", models.CASCADE, related_name="events")
    run = models.ForeignKey("Run", models.CASCADE, null=True, related_name="events")
    job = models.ForeignKey("Job", models.CASCADE, null=True, related_name="events")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    at = models.DateTimeField(default=timezone.now)
    kind = models.CharField(max_length=30)  # an `EventKind`
    message = models.TextField(blank=True)

    objects: ClassVar[RestrictedQuerySet["Event"]] = RestrictedQuerySet.as_manager()  # type: ignore[assignment]

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.kind

    @classmethod
    def record(
        cls, subject: models.Model, kind: EventKind, message: str = "", *, user: User | None = None
    ) -> None:
        """Add an event about an experiment, or about one of its runs or jobs."""
        links = {
            "experiment_id": getattr(subject, "experiment_id", subject.pk),
            f"{subject._meta.model_name}_id": subject.pk,
        }
        cls.objects.create(**links, user=user, kind=kind, message=message)

    @classmethod
    def record_for_runs(
        cls,
        experiment: models.Model,
        run_ids: Iterable[int],
        kind: EventKind,
        message: str = "",
        *,
        user: User | None = None,
    ) -> None:
        """Add the same event to many runs, without loading them."""
        events = [
            cls(experiment_id=experiment.pk, run_id=pk, user=user, kind=kind, message=message)
            for pk in run_ids
        ]
        cls.objects.bulk_create(events, batch_size=1000)

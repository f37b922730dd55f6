"""Changes to a job that several steps make. Callers are inside `cycle.write()`."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime

from django.db.models import F
from django.utils import timezone

from clusters.schedulers import JobState, JobStatus
from experiments import masking
from experiments.engine import timing
from experiments.models import Attempt, Event, EventKind, Job, Run
from experiments.models.states import JobPhase, Reason, RunState


def by_scheduler(jobs: Iterable[Job]) -> list[list[Job]]:
    """Group jobs by scheduler. An admin may change it, and Slurm may have several clusters."""
    groups = defaultdict(list)
    for job in jobs:
        groups[job.scheduler].append(job)
    return list(groups.values())


def accept(job: Job, scheduler_id: str, detail: str = "") -> None:
    """Record that the scheduler has the job under this id, and forget any earlier id's status."""
    job.move(
        JobPhase.ACCEPTED,
        scheduler_id=scheduler_id[:200],
        retry_at=None,
        state="",
        cause="",
        comment="",
        exit_code=None,
        left_at=None,
        checked_at=None,
        cancel_sent_at=None,
    )
    Event.record(job, EventKind.ACCEPTED, f"Job {job.scheduler_id}. {detail}".strip())
    move_unstarted_runs(job, RunState.QUEUED, Reason.PENDING, "")


def move_unstarted_runs(job: Job, state: RunState, reason: str, message: str) -> None:
    """Set the state of the job's runs that have not started."""
    unstarted = job.attempts.filter(is_open=True, started_at=None).select_related("run")
    for attempt in unstarted.exclude(run__state=state, run__reason=reason, run__message=message):
        attempt.run.move(state, reason, message)


def abandon(
    job: Job, state: RunState, reason: str, message: str, *, has_unread_receipt: bool = False
) -> None:
    """Give up a job that the scheduler is not known to have, and close its attempts.

    `has_unread_receipt` says that the current try was sent, and its result has not been read.
    """
    # A finished experiment may pass on a run's reason, such as `exit_code`, which is no event kind.
    kind = EventKind(reason) if reason in list(EventKind) else EventKind.CANCELLED
    Event.record(job, kind, message)
    for attempt in job.attempts.filter(is_open=True).select_related("run"):
        close(attempt, state, reason, message)
    # If a try may have reached the scheduler, the job stays open until it has the cancel marker.
    may_exist = has_unread_receipt or (job.unanswered and not job.is_marked)
    job.move(JobPhase.UNSENT if may_exist else JobPhase.CLOSED, cancel_wanted=True, retry_at=None)


def close(attempt: Attempt, state: RunState, reason: str, message: str) -> None:
    """Close an attempt and move its run. A run that was asked to stop gets no new attempt."""
    run = attempt.run
    attempt.is_open, attempt.outcome = False, reason
    attempt.save(update_fields=["is_open", "outcome"])
    if attempt.started_at:
        request_final_read(attempt)
        timing.record_cut_off(attempt)
    run.refresh_from_db(fields=["stop_reason", "stop_message"])
    if run.stop_reason and state in (RunState.WAITING, RunState.CANCELLED):
        state, reason, message = RunState.CANCELLED, run.stop_reason, run.stop_message
    run.move(state, reason, message, at=attempt.ran_until or attempt.job.ended_at)


def start_next_attempt(attempt: Attempt, message: str) -> Attempt:
    """Close a requeued attempt, and open the run's next attempt in the same job."""
    close(attempt, RunState.QUEUED, Reason.REQUEUED, message)
    counter = "continuations" if attempt.job.experiment.spec.continuation else "requeues"
    Run.objects.filter(pk=attempt.run_id).update(**{counter: F(counter) + 1})
    return Attempt.objects.create(run=attempt.run, job=attempt.job, number=attempt.number + 1)


def request_final_read(attempt: Attempt) -> None:
    """The attempt has ended: ask for a last scan, and for its files to be read to the end."""
    now = timezone.now()
    Attempt.objects.filter(pk=attempt.pk, end_seen_at=None).update(end_seen_at=now, scan_at=now)


def requeue(job: Job) -> None:
    """Record that the scheduler has stopped the job and will start it again."""
    Event.record(job, EventKind.REQUEUED, job.comment)
    for attempt in job.attempts.filter(is_open=True).exclude(started_at=None):
        if job.is_packed:
            timing.record_cut_off(attempt)
            request_final_read(attempt)  # `settle` finds it cut off, and its run is delivered again
        elif attempt.ended_at is None or attempt.signal:
            start_next_attempt(attempt, "The scheduler requeued the job.")
    job.started_at = job.ended_at = job.seen_at = job.counted_to = None
    job.signal = ""
    job.save()


def record_status(job: Job, status: JobStatus, now: datetime) -> None:
    comment = masking.message(status.comment, job.experiment).replace("\0", "")[:2000]
    if (status.state, status.cause or "", comment) == (job.state, job.cause, job.comment):
        return
    if status.state != job.state:
        Event.record(job, EventKind(f"job {status.state}"), comment)
    job.state, job.cause, job.comment = status.state, status.cause or "", comment
    job.exit_code = status.exit_code if _fits_column(status.exit_code) else None
    answer = masking.message(status.raw, job.experiment)
    job.answer = answer.replace("\0", "")[:20_000] or job.answer
    job.left_at = (job.left_at or now) if job.has_left else None
    if status.state in (JobState.QUEUED, JobState.HELD):
        reason = Reason.HELD if status.state == JobState.HELD else Reason.PENDING
        move_unstarted_runs(job, RunState.QUEUED, reason, comment)
    elif status.state == JobState.RUNNING:
        move_unstarted_runs(job, RunState.QUEUED, Reason.PENDING, "")
    job.save()


def _fits_column(code: int | None) -> bool:
    return code is not None and abs(code) < 2**31

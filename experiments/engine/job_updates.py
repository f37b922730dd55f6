"""Changes to a job that several steps make. Callers are inside `cycle.write()`."""

from collections import defaultdict
from collections.abc import Iterable

from django.db.models import F
from django.utils import timezone

from experiments.engine import timing
from experiments.models import Attempt, Event, EventKind, Job, Run
from experiments.models.states import JobPhase, Reason, RunState


def by_scheduler(jobs: Iterable[Job]) -> list[list[Job]]:
    """One group, unless the cluster's scheduler was changed while it had jobs."""
    groups = defaultdict(list)
    for job in jobs:
        groups[job.scheduler.name].append(job)
    return list(groups.values())


def accept(job: Job, scheduler_id: str, said: str = "") -> None:
    """The scheduler has the job under this id. What was known of another id no longer counts."""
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
    Event.record(job, EventKind.ACCEPTED, f"Job {job.scheduler_id}. {said}".strip())
    move_unstarted_runs(job, RunState.QUEUED, Reason.PENDING, "")


def move_unstarted_runs(job: Job, state: RunState, reason: str, message: str) -> None:
    """Pass the job's condition on to the runs that it has not begun."""
    unstarted = job.attempts.filter(is_open=True, started_at=None).select_related("run")
    for attempt in unstarted.exclude(run__state=state, run__reason=reason, run__message=message):
        attempt.run.move(state, reason, message)


def abandon(job: Job, state: RunState, reason: str, message: str, *, unread: bool = False) -> None:
    """End the runs of a job that the scheduler is not known to have.

    `unread` says that its present try may have left a receipt, which is still to be looked at.
    """
    # A finished experiment may pass on a run's reason, such as `exit_code`, which is no event kind.
    kind = EventKind(reason) if reason in list(EventKind) else EventKind.CANCELLED
    Event.record(job, kind, message)
    for attempt in job.attempts.filter(is_open=True).select_related("run"):
        close(attempt, state, reason, message)
    # If an earlier try may have left a job after all, it needs the marker that stops it.
    in_doubt = unread or (job.unanswered and not job.is_marked)
    job.move(JobPhase.UNSENT if in_doubt else JobPhase.CLOSED, cancel_wanted=True, retry_at=None)


def close(attempt: Attempt, state: RunState, reason: str, message: str) -> None:
    """Close an attempt and move its run. A run that was told to stop does not go on."""
    run = attempt.run
    attempt.is_open, attempt.outcome = False, reason
    attempt.save(update_fields=["is_open", "outcome"])
    if attempt.started_at:
        drain(attempt)
        timing.cut_off(attempt)
    run.refresh_from_db(fields=["stop_reason", "stop_message"])
    if run.stop_reason and state in (RunState.WAITING, RunState.CANCELLED):
        state, reason, message = RunState.CANCELLED, run.stop_reason, run.stop_message
    run.move(state, reason, message, at=attempt.ran_until or attempt.job.ended_at)


def reopen(attempt: Attempt, message: str) -> Attempt:
    """The scheduler has requeued the job: its run goes on in a new attempt."""
    close(attempt, RunState.QUEUED, Reason.REQUEUED, message)
    counter = "continuations" if attempt.job.experiment.spec.continuation else "requeues"
    Run.objects.filter(pk=attempt.run_id).update(**{counter: F(counter) + 1})
    return Attempt.objects.create(run=attempt.run, job=attempt.job, number=attempt.number + 1)


def drain(attempt: Attempt) -> None:
    """It writes no more: look for its files one last time, and read them to their ends."""
    now = timezone.now()
    Attempt.objects.filter(pk=attempt.pk, end_seen_at=None).update(end_seen_at=now, hunt_at=now)


def requeue(job: Job) -> None:
    """The job's present life is over, and the scheduler will start it again."""
    Event.record(job, EventKind.REQUEUED, job.comment)
    for attempt in job.attempts.filter(is_open=True).exclude(started_at=None):
        if job.experiment.spec.pack:
            timing.cut_off(attempt)
            drain(attempt)  # it is settled as cut off, and delivered again
        elif attempt.ended_at is None or attempt.signal:
            reopen(attempt, "The scheduler requeued the job.")
    job.started_at = job.ended_at = job.seen_at = job.counted_to = None
    job.signal = ""
    job.save()

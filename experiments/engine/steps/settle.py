"""Close the attempts that have ended, and give their runs the resulting states."""

from django.db.models import Exists, F, OuterRef, Q
from django.utils import timezone

from clusters.schedulers import JobState
from experiments import objective
from experiments.engine import job_updates, outcomes, retry_policy
from experiments.engine.attached import endings
from experiments.engine.lease import Cycle
from experiments.models import Attempt, Experiment, Job, Run, Stream
from experiments.models.states import Outcome, Reason, RunState
from experiments.services import transitions

SETTLE_FAILED = "The portal failed to work out how it ended. Its log has the details for an admin."

# Attempts with a scan still due, or a file that has not been read to its end.
HAS_UNREAD_OUTPUT = Q(scan_at__isnull=False) | Q(
    Exists(Stream.objects.filter(attempt=OuterRef("pk"), is_done=False))
)


def settle(cycle: Cycle) -> None:
    _record_requeues(cycle)
    _settle_attempts(cycle)


def _record_requeues(cycle: Cycle) -> None:
    """A job that is queued in a poll made after its start was seen has been requeued."""
    back_in_queue = Q(state__in=(JobState.QUEUED, JobState.HELD), checked_at__gt=F("seen_at"))
    for job in cycle.jobs().filter(back_in_queue, tracking=Job.Tracking.JOURNAL):
        with cycle.write(), cycle.isolate_errors(job):
            job_updates.requeue(job)
            retry_policy.enforce_requeue_limit(job)
            if job.state == JobState.HELD:
                job_updates.move_unstarted_runs(job, RunState.QUEUED, Reason.HELD, job.comment)


def _settle_attempts(cycle: Cycle) -> None:
    end_seen = Q(end_seen_at__isnull=False)
    job_ended = Q(job__left_at__isnull=False) | Q(job__ended_at__isnull=False)
    still_in_spool = Q(job__experiment__site__packed=True, started_at=None)  # see `close_jobs`
    attempts = cycle.attempts().filter(end_seen | job_ended).exclude(still_in_spool)

    # Deciding reads logs, so it happens outside the transaction.
    decided: list[tuple[Attempt, Outcome]] = []
    unsettled_runs: list[int] = []
    for attempt in attempts.exclude(end_seen & HAS_UNREAD_OUTPUT):
        with cycle.isolate_errors(attempt) as work:
            is_attached = attempt.job.tracking == Job.Tracking.SCHEDULER
            decide = endings.decide if is_attached else outcomes.decide
            if outcome := decide(attempt, cycle.read_at, cycle.grace):
                decided.append((attempt, outcome))
        if work.failed:
            unsettled_runs.append(attempt.run_id)

    # Very large output can take hours to read. The reading goes on, but a cancelled run waits
    # for it no longer than the grace period.
    overdue = Q(run__stop_reason=Reason.CANCELLED, end_seen_at__lt=timezone.now() - cycle.grace)
    cancelled_unread = list(attempts.filter(overdue & HAS_UNREAD_OUTPUT))
    if not (decided or unsettled_runs or cancelled_unread):
        return

    with cycle.write():
        for attempt, outcome in decided:
            with cycle.isolate_errors(attempt) as work:
                if attempt.end_seen_at:
                    _apply_outcome(attempt, outcome)
                else:  # read its files once more first, as the exit record may have arrived
                    job_updates.request_final_read(attempt)
                cycle.schedule_next(1)
            if work.failed:
                unsettled_runs.append(attempt.run_id)
        for attempt in [*cancelled_unread, *cycle.attempts().filter(run__in=unsettled_runs)]:
            _cancel_or_warn(attempt)


def _cancel_or_warn(attempt: Attempt) -> None:
    """Without an outcome, a run can still be cancelled. Any other stays open, with a warning."""
    if attempt.run.stop_reason:
        job_updates.close(attempt, RunState.CANCELLED, Reason.CANCELLED, "")
    else:
        attempt.run.warn([SETTLE_FAILED])


def _apply_outcome(attempt: Attempt, outcome: Outcome) -> None:
    run = attempt.run
    run.experiment = attempt.job.experiment  # already loaded, with its parsed spec
    outcome = retry_policy.apply_retry_policy(attempt, outcome)
    message, fields = outcome.message, {"exit_code": attempt.exit_code}
    if outcome.state in (RunState.SUCCEEDED, RunState.STOPPED):
        remark = objective.record(run)
        if outcome.state == RunState.SUCCEEDED:
            message = f"{message} {remark}".strip()
    elif outcome.reason == Reason.CUT_OFF:
        fields = {"cut_offs": run.cut_offs + 1}
    elif outcome.reason == Reason.RETRY:
        fields = {"retries": run.retries + 1}
    elif outcome.reason == Reason.CONTINUATION:
        fields = {"continuations": run.continuations + 1}
    Run.objects.filter(pk=run.pk).update(**fields)
    job_updates.close(attempt, outcome.state, outcome.reason, message)
    if outcome.reason == Reason.CODE:  # no other run can start on damaged code
        experiment = Experiment.objects.get(pk=run.experiment_id)
        transitions.halt(experiment, Reason.CODE, outcome.message, RunState.FAILED)

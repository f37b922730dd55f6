"""Whether a run that has failed, or whose job was requeued, gets another attempt."""

from clusters.schedulers.base import Cause
from experiments.engine import job_updates
from experiments.jobscript.rendering import MAX_STARTS
from experiments.models import Attempt, Job, Run
from experiments.models.states import Outcome, Reason, RunState
from experiments.spec import Spec

# A lost run is not retried: it may still be running, or an admin may have removed it.
_RETRIED_CAUSES = (Cause.NODE_FAILURE, Cause.PREEMPTED, Cause.LAUNCH_FAILURE)


def starts_left(run: Run, spec: Spec) -> int:
    """How many more times the run's job may start, counting its current or next start."""
    if spec.continuation:
        return spec.continuation.max_attempts - run.continuations
    return MAX_STARTS - run.requeues


def enforce_requeue_limit(job: Job) -> None:
    """Fail a run that was requeued too often, as by a program that calls `scontrol requeue`."""
    spec = job.experiment.spec
    if job.is_packed:  # `outcomes.MAX_CUT_OFFS` limits its runs
        return
    attempt = job.attempts.filter(is_open=True, ended_at=None).select_related("run").first()
    if attempt is None or attempt.run.stop_reason or starts_left(attempt.run, spec) > 0:
        return
    previous = job.attempts.filter(is_open=False).last()
    reason = Cause.WALLTIME if previous and previous.failure == "warned" else Reason.REQUEUED
    if spec.continuation:
        limit = f"its limit of jobs is {spec.continuation.max_attempts}"
    else:
        limit = f"a run may be requeued {MAX_STARTS - 1} times"
    message = f"Its job was requeued. It is not continued, as {limit}."
    if attempt.started_at or previous is None:
        job_updates.close(attempt, RunState.FAILED, reason, message)
    else:  # this attempt never started, so the run ends where the previous one did
        attempt.run.move(RunState.FAILED, reason, message, at=previous.ran_until)
        attempt.delete()
    job.cancel_wanted = True
    job.save(update_fields=["cancel_wanted"])


def apply_retry_policy(attempt: Attempt, outcome: Outcome) -> Outcome:
    """Turn a failure into a wait for another attempt, if `continuation` or `retries` allows."""
    run, job = attempt.run, attempt.job
    spec = job.experiment.spec
    cause, explanation = outcome.reason, outcome.message
    if cause == Reason.CUT_OFF:
        cause, explanation = job.cause, "Its job ended before it did."
    if outcome.state not in (RunState.FAILED, RunState.WAITING) or job.experiment.reason:
        return outcome
    if cause == Cause.WALLTIME and spec.continuation:
        limit, part = spec.continuation.max_attempts, run.continuations + 2
        if part > limit:
            spent = f"It is not continued, as its limit of jobs is {limit}."
            return Outcome(RunState.FAILED, cause, f"{explanation} {spent}")
        next_step = f"Part {part} of at most {limit} follows."
        return Outcome(RunState.WAITING, Reason.CONTINUATION, f"{explanation} {next_step}")
    if cause in _RETRIED_CAUSES and spec.retries and outcome.state == RunState.FAILED:
        if run.retries >= spec.retries:
            spent = f"Its retries ({spec.retries}) are used up."
            return Outcome(outcome.state, outcome.reason, f"{outcome.message} {spent}")
        next_step = f"Retry {run.retries + 1} of {spec.retries} follows."
        return Outcome(RunState.WAITING, Reason.RETRY, f"{explanation} {next_step}")
    return outcome

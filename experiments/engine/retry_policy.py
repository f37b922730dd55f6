"""Whether a run that has failed, or whose job was requeued, gets another attempt."""

from clusters.schedulers.base import Cause
from experiments.engine import job_updates
from experiments.engine.outcomes import Outcome
from experiments.jobscript.rendering import MAX_STARTS
from experiments.models import Attempt, Job, Run
from experiments.models.states import Reason, RunState
from experiments.spec import Spec

# A lost run is not among them: it may be running still, or an admin may have removed it.
_NOT_ITS_FAULT = (Cause.NODE_FAILURE, Cause.PREEMPTED, Cause.LAUNCH_FAILURE)


def starts_left(run: Run, spec: Spec) -> int:
    """How often the run's job may start, its present or next start included."""
    if spec.continuation:
        return spec.continuation.max_attempts - run.continuations
    return MAX_STARTS - run.requeues


def enforce_requeue_limit(job: Job) -> None:
    """Fail a run that was requeued too often, as by a program that calls `scontrol requeue`."""
    spec = job.experiment.spec
    if spec.pack:  # its runs count their cut-offs
        return
    attempt = job.attempts.filter(is_open=True, ended_at=None).select_related("run").first()
    if attempt is None or attempt.run.stop_reason or starts_left(attempt.run, spec) > 0:
        return
    previous = job.attempts.filter(is_open=False).last()
    reason = Cause.WALLTIME if previous and previous.failure == "warned" else Reason.REQUEUED
    if spec.continuation:
        limit = f"continuation.max_attempts is {spec.continuation.max_attempts}"
    else:
        limit = f"a run may be requeued {MAX_STARTS - 1} times. `continuation` can allow more"
    message = f"Its job was requeued. It is not continued, as {limit}."
    if attempt.started_at or previous is None:
        job_updates.close(attempt, RunState.FAILED, reason, message)
    else:
        attempt.run.move(RunState.FAILED, reason, message, at=previous.ran_until)
        attempt.delete()
    job.cancel_wanted = True
    job.save(update_fields=["cancel_wanted"])


def apply_retry_policy(attempt: Attempt, outcome: Outcome) -> Outcome:
    run, job = attempt.run, attempt.job
    spec = job.experiment.spec
    cause, why = outcome.reason, outcome.message
    if cause == Reason.CUT_OFF:
        cause, why = job.cause, "Its job ended before it did."
    if outcome.state not in (RunState.FAILED, RunState.WAITING) or job.experiment.reason:
        return outcome
    if cause == Cause.WALLTIME and spec.continuation:
        most, following = spec.continuation.max_attempts, run.continuations + 2
        if following > most:
            spent = f"It is not continued, as continuation.max_attempts is {most}."
            return Outcome(RunState.FAILED, cause, f"{why} {spent}")
        goes_on = f"Part {following} of at most {most} follows."
        return Outcome(RunState.WAITING, Reason.CONTINUATION, f"{why} {goes_on}")
    if cause in _NOT_ITS_FAULT and spec.retries and outcome.state == RunState.FAILED:
        if run.retries >= spec.retries:
            spent = f"Its retries ({spec.retries}) are used up."
            return Outcome(outcome.state, outcome.reason, f"{outcome.message} {spent}")
        goes_on = f"Retry {run.retries + 1} of {spec.retries} follows."
        return Outcome(RunState.WAITING, Reason.RETRY, f"{why} {goes_on}")
    return outcome

"""Whether a run that has failed gets another attempt, as its experiment file may ask."""

from clusters.schedulers.base import Cause
from experiments.engine.outcomes import Outcome
from experiments.models import Attempt
from experiments.states import Reason, RunState

# A lost run is not among them: it may be running still, or an admin may have removed it.
_NOT_ITS_FAULT = (Cause.NODE_FAILURE, Cause.PREEMPTED, Cause.LAUNCH_FAILURE)


def reconsider(attempt: Attempt, outcome: Outcome) -> Outcome:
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

"""What became of a job, in words."""

from collections import Counter

from experiments.models import Attempt, Job
from experiments.models.states import JobPhase, Reason

_PHASES: dict[str, str] = {
    JobPhase.UNSENT: "Not sent yet",
    JobPhase.UNKNOWN: "Sent, with no answer yet",
}
# By the reason with which an attempt was closed. Any other is a failure.
_ENDINGS: dict[str, str] = {
    "": "succeeded",
    **dict.fromkeys((Reason.CANCELLED, Reason.BUDGET, Reason.HALTED, Reason.PAUSED), "cancelled"),
    **dict.fromkeys((Reason.EARLY_STOP, Reason.NAN, Reason.IDLE_GPU), "stopped early"),
    **dict.fromkeys((Reason.NO_RECORD, Reason.OUTPUT_LOST), "lost"),
    Reason.REFUSED: "refused by the scheduler",
    Reason.REQUEUED: "requeued",
    Reason.CONTINUATION: "continued in another job",
    Reason.CUT_OFF: "cut off by the job's end",
}


def describe(job: Job) -> str:
    """Its state while it lasts, and then how its runs ended."""
    if job.phase != JobPhase.CLOSED:
        state = "Ended, being read" if job.has_left else job.state.capitalize() or "Queued"
        return _PHASES.get(job.phase, state)
    last = {it.run_id: it for it in job.attempts.all()}  # a requeued run has several
    counts = Counter(map(_ending, last.values()))
    if len(last) > 1:
        return ", ".join(f"{count:,} {ending}" for ending, count in counts.most_common())
    return next(iter(counts), "ended with no run").capitalize()


def _ending(attempt: Attempt) -> str:
    if attempt.is_open:
        return "being read"
    ending = _ENDINGS.get(attempt.outcome, "failed")
    has_code = ending == "failed" and attempt.exit_code
    return f"failed with exit code {attempt.exit_code}" if has_code else ending

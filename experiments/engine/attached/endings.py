"""Decide how an attached job ended: by the scheduler's word, and by the end of its log."""

import re
from datetime import datetime, timedelta

from clusters.schedulers import JobState
from experiments.diagnosis import final_error, first_error, last_message
from experiments.diagnosis.errors import ending_error
from experiments.diagnosis.severity import Severity
from experiments.engine import outcomes
from experiments.engine.ingest import completeness
from experiments.files import filestore
from experiments.models import Attempt, Stream
from experiments.models.states import Outcome, Reason, RunState
from experiments.readers.terminal import collapse

UNKNOWN = "Its job is over, but the scheduler has no exit code for it, so the outcome is unknown."
ERROR_DESPITE_SUCCESS = "Its script exited with code 0, but its log ends in an error:"

_REQUEUED = re.compile(r"\*\*\* JOB .* CANCELLED AT .* DUE TO .*")  # by Slurm


def decide(attempt: Attempt, read_at: datetime | None, grace: timedelta) -> Outcome | None:
    """None while the scheduler's accounting may still tell."""
    job = attempt.job
    if not job.has_left:
        return None
    if job.exit_code is not None and not job.cause and not job.cancel_sent_at:
        return _exited(attempt, job.exit_code)
    if attempt.run.stop_reason and job.cancel_sent_at:
        return outcomes.stopped(attempt)
    if job.cause:
        return outcomes.killed(job.cause, job.comment)
    was_asked = job.history_asked_at and job.left_at and job.history_asked_at >= job.left_at
    is_final = was_asked and outcomes.is_journal_complete(job, read_at, grace)
    if not (is_final or job.state == JobState.ENDED):
        return None
    error = next(filter(None, map(final_error, _log_ends(attempt))), "")
    ending = f" Its log ends in an error: {error}" if error else ""
    return Outcome(RunState.LOST, Reason.NO_RECORD, f"{UNKNOWN}{ending} {job.comment}".strip())


def _exited(attempt: Attempt, code: int) -> Outcome:
    if code:
        message = f"Its job exited with code {code}. {_error_line(attempt)}"
        if code == 128 + 9 and attempt.job.comment:
            message = f"Its job exited with code {code}. {attempt.job.comment}"
        return Outcome(RunState.FAILED, Reason.EXIT_CODE, message.strip())
    # A batch script goes on after a command has failed, and exits with its last command's code.
    errors = [it for it in map(ending_error, _log_ends(attempt)) if it]
    error = max(errors, key=lambda it: it.severity is not Severity.LOGGED, default=None)
    remark = f"{ERROR_DESPITE_SUCCESS} {error.line}" if error else ""
    may_have_gone_on = attempt.job.went_on_printing and attempt.run.series.exists()
    if error and error.severity is not Severity.LOGGED and not may_have_gone_on:
        return Outcome(RunState.FAILED, Reason.JOB_FAILED, remark)
    if lost := completeness.lost_output(attempt):
        message = f"It exited with code 0, but its result is unknown. {lost}"
        return Outcome(RunState.FAILED, Reason.OUTPUT_LOST, message)
    return Outcome(RunState.SUCCEEDED, "", remark)


def _error_line(attempt: Attempt) -> str:
    ends = _log_ends(attempt)
    return next(filter(None, [*map(first_error, ends), *map(last_message, ends)]), "")


def _log_ends(attempt: Attempt) -> list[str]:
    """Standard error first, and only what this job has written since its latest start."""
    ends = []
    for log in attempt.streams.filter(kind=Stream.Kind.LOG).order_by("-pk"):
        if (own := log.stored - log.earlier_bytes) > 0:
            text = collapse(filestore.log_tail(log)[-own:])
            ends.append(_REQUEUED.split(text)[-1] if attempt.job.restarts else text)
    return ends

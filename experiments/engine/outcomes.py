"""How an attempt ended, from the evidence: its exit record first, the scheduler's word second."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from clusters.schedulers import JobState
from clusters.schedulers.base import Cause
from experiments.diagnosis import final_error, first_error, is_secondary, last_message
from experiments.engine.ingest import completeness
from experiments.files import filestore
from experiments.models import Attempt, Job, Stream
from experiments.models.states import Reason, RunState
from experiments.readers.terminal import collapse

MOST_CUT_OFFS = 3
MOST_SUSPECTS = 64
UNFINISHED = 75  # EX_TEMPFAIL

_CAUSES = {
    Cause.WALLTIME: "It ran out of walltime.",
    Cause.MEMORY: "It used more memory than it had asked for.",
    Cause.CPU_TIME: "It ran out of CPU time.",
    Cause.CANCELLED: "Its job was ended from outside the portal.",
    Cause.PREEMPTED: "Its job was preempted.",
    Cause.NODE_FAILURE: "A node of its job failed.",
    Cause.LAUNCH_FAILURE: "The scheduler could not start its job.",
}


@dataclass(frozen=True)
class Outcome:
    state: RunState
    reason: str
    message: str


def decide(attempt: Attempt, read_at: datetime | None, grace: timedelta) -> Outcome | None:
    """None while evidence may still arrive."""
    job, recorded = attempt.job, attempt.ended_at is not None
    if recorded and not attempt.signal:  # a signalled program may still exit 0
        return _exited(attempt)
    over = is_over(job, read_at, grace)
    # A job that is merely not listed, and that nobody has asked to end, may be running still.
    ended = job.state == JobState.ENDED or job.ended_at or (job.has_left and job.cancel_sent_at)
    if attempt.run.stop_reason and (recorded or ended or over):
        return _stopped(attempt)
    if job.experiment.spec.pack:
        return _cut_off(attempt) if over or attempt.end_seen_at else None
    if job.cause:
        return _killed(job.cause, job.comment)
    if recorded and (over or job.state == JobState.ENDED):
        return _signalled(attempt)
    return _unrecorded(attempt) if over else None


def is_over(job: Job, read_at: datetime | None, grace: timedelta) -> bool:
    """Whether its journal can hold no more. NFS may show the last lines a minute late."""
    if job.ended_freely:
        return True
    # The clock alone proves nothing: the cluster may have been out of reach since the job left.
    if not job.has_left or job.left_at is None or read_at is None:
        return False
    # "Not in qstat" proves little, so only time that successful polls have covered counts.
    until = read_at if job.state == JobState.ENDED else job.checked_at or job.left_at
    return until - job.left_at > grace


def _exited(attempt: Attempt) -> Outcome:
    match attempt.failure:
        case "stopped":
            return _stopped(attempt)
        case "walltime":
            return _killed(Cause.WALLTIME, "")
        case "warned":  # told to stop, so not even exit code 0 says that it has finished
            return _unfinished(attempt, "It stopped when it was warned of its walltime.")
        case "module":
            message = f"Module {attempt.failure_detail} could not be loaded."
            return Outcome(RunState.FAILED, Reason.MODULE, f"{message} {_said(attempt)}".strip())
        case "code":
            message = f"The frozen code is damaged: {attempt.failure_detail}"
            return Outcome(RunState.FAILED, Reason.CODE, message)
        case "setup":
            at = f" at `{attempt.failure_detail}`" if attempt.failure_detail else ""
            message = f"The set-up failed{at}. {_said(attempt)}"
            return Outcome(RunState.FAILED, Reason.SETUP, message.strip())
    lost = completeness.lost_output(attempt)
    is_unfinished = attempt.exit_code == UNFINISHED and attempt.job.experiment.spec.continuation
    if lost and (attempt.exit_code == 0 or is_unfinished):
        message = f"It exited with code {attempt.exit_code}, but its result is unknown. {lost}"
        return Outcome(RunState.FAILED, Reason.OUTPUT_LOST, message)
    if is_unfinished:
        return _unfinished(attempt, f"It exited with code {UNFINISHED}, to be continued.")
    if attempt.exit_code == 0:
        return Outcome(RunState.SUCCEEDED, "", _error_despite_success(attempt))
    who = "The launcher" if attempt.failed_rank is None else f"Rank {attempt.failed_rank}"
    error = _real_error(attempt)
    # Without an error in the log, only this says which part of the command it was.
    part = "" if attempt.failure or first_error(error) else attempt.failure_detail
    at = f" at `{part}`" if part else ""
    sentences = f"{who} exited with code {attempt.exit_code}{at}.", lost, error
    return Outcome(RunState.FAILED, Reason.EXIT_CODE, " ".join(filter(None, sentences)))


def _error_despite_success(attempt: Attempt) -> str:
    for log in attempt.streams.filter(kind=Stream.Kind.LOG).order_by("rank")[:MOST_SUSPECTS]:
        if error := final_error(collapse(filestore.log_tail(log))):
            return (
                f"It exited with code 0, but the log of rank {log.rank} ends in an error: {error}"
            )
    return ""


def _unfinished(attempt: Attempt, message: str) -> Outcome:
    if attempt.run.stop_reason:
        return _stopped(attempt)
    return Outcome(RunState.FAILED, Cause.WALLTIME, message)


def _real_error(attempt: Attempt) -> str:
    """The first rank to exit may only have echoed the failure of another."""
    said = _said(attempt)
    if is_secondary(said):
        for log in attempt.streams.filter(kind=Stream.Kind.LOG).order_by("grew_at")[:MOST_SUSPECTS]:
            error = first_error(collapse(filestore.log_tail(log)))
            if error and not is_secondary(error):
                return f"It followed rank {log.rank}: {error}"
    return said


def _stopped(attempt: Attempt) -> Outcome:
    run = attempt.run
    by_rule = attempt.started_at and run.stop_reason not in ("", Reason.CANCELLED)
    state = RunState.STOPPED if by_rule else RunState.CANCELLED
    return Outcome(state, run.stop_reason or Reason.CANCELLED, run.stop_message)


def _killed(cause: str, comment: str) -> Outcome:
    return Outcome(RunState.FAILED, cause, f"{_CAUSES[Cause(cause)]} {comment}".strip())


def _cut_off(attempt: Attempt) -> Outcome:
    if attempt.run.cut_offs + 1 < MOST_CUT_OFFS:
        return Outcome(RunState.WAITING, Reason.CUT_OFF, "Its job ended first, so it starts again.")
    message = f"Its job ended before it did, {MOST_CUT_OFFS} times. {attempt.job.comment}"
    return Outcome(RunState.FAILED, Reason.CUT_OFF, message.strip())


def _signalled(attempt: Attempt) -> Outcome:
    walltime = attempt.job.experiment.site["resources"]["walltime"]
    start, end = attempt.job.started_at, attempt.ended_at
    # Where the scheduler keeps no history, only the clock tells.
    if walltime and start and end and (end - start).total_seconds() >= walltime * 0.99:
        return _killed(Cause.WALLTIME, "")
    message = f"It was ended by SIG{attempt.signal}. {_said(attempt)}"
    return Outcome(RunState.FAILED, Reason.SIGNAL, message.strip())


def _unrecorded(attempt: Attempt) -> Outcome:
    job = attempt.job
    if job.exit_code or job.ended_freely:
        stage = "while it ran" if attempt.started_at else "before it began"
        message = f"Its job failed {stage}. {_said(attempt) or job.comment}"
        return Outcome(RunState.FAILED, Reason.JOB_FAILED, message.strip())
    message = "Its job has left the scheduler, and there is no record of how the run ended."
    return Outcome(RunState.LOST, Reason.NO_RECORD, message)


def _said(attempt: Attempt) -> str:
    """The line of the nearest log that best says what went wrong."""
    own = attempt.streams.filter(kind=Stream.Kind.LOG, rank=attempt.failed_rank)
    launch = attempt.streams.filter(kind=Stream.Kind.LAUNCH_LOG)
    return _telling_line([*own, *launch]) or job_error_line(attempt.job)


def job_error_line(job: Job) -> str:
    return _telling_line(job.streams.filter(kind=Stream.Kind.JOB_LOG))


def _telling_line(logs: Iterable[Stream]) -> str:
    for stream in logs:
        if text := collapse(filestore.log_tail(stream)).strip():
            return first_error(text) or last_message(text)
    return ""

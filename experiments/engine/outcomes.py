"""Decide how an attempt ended: by its exit record if possible, else by the scheduler's report."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from clusters.schedulers import JobState
from clusters.schedulers.base import Cause
from experiments.diagnosis import final_error, first_error, is_secondary, last_message
from experiments.engine import held_jobs
from experiments.engine.ingest import completeness
from experiments.files import filestore
from experiments.models import Attempt, Job, Stream
from experiments.models.states import PARENT_ENDINGS, Outcome, Reason, RunState
from experiments.readers.terminal import collapse
from experiments.spec.batch.advice import is_watched

MAX_CUT_OFFS = 3  # times that a packed run's job may end under it before the run fails
MAX_LOGS_SEARCHED = 64  # ranks whose logs are searched for an error
EXIT_TO_CONTINUE = 75  # EX_TEMPFAIL: with `continuation`, the program asks for another attempt

_CAUSE_MESSAGES = {
    Cause.WALLTIME: "It ran out of walltime.",
    Cause.MEMORY: "It used more memory than it had asked for.",
    Cause.CPU_TIME: "It ran out of CPU time.",
    Cause.CANCELLED: "Its job was cancelled outside qboard, as by scancel or qdel.",
    Cause.PREEMPTED: "Its job was preempted.",
    Cause.NODE_FAILURE: "A node of its job failed.",
    Cause.LAUNCH_FAILURE: "The scheduler could not start its job.",
}


def decide(attempt: Attempt, read_at: datetime | None, grace: timedelta) -> Outcome | None:
    """Decide how an attempt ended, or return None while evidence may still arrive.

    `read_at` is when this cycle read the cluster's files, if it did.
    """
    job, has_record = attempt.job, attempt.ended_at is not None
    if has_record and not attempt.signal:  # a signalled program may still exit 0
        return _exited(attempt)
    is_complete = is_journal_complete(job, read_at, grace)
    if attempt.run.stop_reason and (has_record or is_complete or _is_known_ended(job)):
        return stopped(attempt)
    if held_jobs.was_turned_back(attempt):
        return held_jobs.TURNED_BACK
    if job.is_packed:
        return _cut_off(attempt) if is_complete or attempt.end_seen_at else None
    if job.cause:
        return killed(job.cause, job.comment)
    if has_record and (is_complete or job.state == JobState.ENDED):
        return _signalled(attempt)
    return _without_record(attempt) if is_complete else None


def _is_known_ended(job: Job) -> bool:
    """A job that is only missing from the listing may still run, unless it was asked to end."""
    return bool(
        job.state == JobState.ENDED or job.ended_at or (job.has_left and job.cancel_sent_at)
    )


def is_journal_complete(job: Job, read_at: datetime | None, grace: timedelta) -> bool:
    """Whether no more journal lines can arrive. NFS may show the last ones a minute late."""
    if job.ended_normally:
        return True
    # Elapsed time alone proves nothing: the cluster may have been unreachable since the job left.
    if not job.has_left or job.left_at is None or read_at is None:
        return False
    # A job may be missing from one listing, so count only the time up to the last successful poll.
    until = read_at if job.state == JobState.ENDED else job.checked_at or job.left_at
    return until - job.left_at > grace


def _exited(attempt: Attempt) -> Outcome:
    match attempt.failure:
        case "stopped":
            return stopped(attempt)
        case "walltime":
            return killed(Cause.WALLTIME, "")
        case "warned":  # it stopped early on request, so exit code 0 does not mean finished
            return _out_of_time(attempt, "It stopped when it was warned of its walltime.")
        case "module":
            message = f"Module {attempt.failure_detail} could not be loaded."
            return Outcome(
                RunState.FAILED, Reason.MODULE, f"{message} {_error_line(attempt)}".strip()
            )
        case "code":
            message = f"The frozen code is damaged: {attempt.failure_detail}"
            return Outcome(RunState.FAILED, Reason.CODE, message)
        case "setup":
            at = f" at `{attempt.failure_detail}`" if attempt.failure_detail else ""
            message = f"The set-up failed{at}. {_error_line(attempt)}"
            return Outcome(RunState.FAILED, Reason.SETUP, message.strip())
    return _command_exited(attempt)


def _command_exited(attempt: Attempt) -> Outcome:
    """The user's command ran to its end, so its exit code decides, unless output was lost."""
    lost = completeness.lost_output(attempt)
    asks_to_continue = (
        attempt.exit_code == EXIT_TO_CONTINUE and attempt.job.experiment.spec.continuation
    )
    if lost and (attempt.exit_code == 0 or asks_to_continue):
        message = f"It exited with code {attempt.exit_code}, but its result is unknown. {lost}"
        return Outcome(RunState.FAILED, Reason.OUTPUT_LOST, message)
    if asks_to_continue:
        return _out_of_time(attempt, f"It exited with code {EXIT_TO_CONTINUE}, to be continued.")
    script = attempt.job.experiment.spec.script
    if attempt.exit_code == 0:
        error = _error_despite_success(attempt)
        if error and script and not is_watched(script):
            return Outcome(RunState.FAILED, Reason.EXIT_CODE, error)
        return Outcome(RunState.SUCCEEDED, "", error)
    who = "The launcher" if attempt.failed_rank is None else f"Rank {attempt.failed_rank}"
    if script:
        who = "A program of the script" if attempt.failure_detail else "The script"
    error = _root_error(attempt)
    # If the log shows no error, name the part of the command that failed.
    part = "" if attempt.failure or first_error(error) else attempt.failure_detail
    at = f" at `{part}`" if part else ""
    sentences = f"{who} exited with code {attempt.exit_code}{at}.", lost, error
    return Outcome(RunState.FAILED, Reason.EXIT_CODE, " ".join(filter(None, sentences)))


def _error_despite_success(attempt: Attempt) -> str:
    for log in attempt.streams.filter(kind=Stream.Kind.LOG).order_by("rank")[:MAX_LOGS_SEARCHED]:
        if error := final_error(collapse(filestore.log_tail(log))):
            return (
                f"It exited with code 0, but the log of rank {log.rank} ends in an error: {error}"
            )
    return ""


def _out_of_time(attempt: Attempt, message: str) -> Outcome:
    if attempt.run.stop_reason:
        return stopped(attempt)
    return Outcome(RunState.FAILED, Cause.WALLTIME, message)


def _root_error(attempt: Attempt) -> str:
    """Find the error that came first. The first rank to exit may only have lost its peer."""
    line = _error_line(attempt)
    if is_secondary(line):
        for log in attempt.streams.filter(kind=Stream.Kind.LOG).order_by("grew_at")[
            :MAX_LOGS_SEARCHED
        ]:
            error = first_error(collapse(filestore.log_tail(log)))
            if error and not is_secondary(error):
                return f"It followed rank {log.rank}: {error}"
    return line


def stopped(attempt: Attempt) -> Outcome:
    run = attempt.run
    by_rule = attempt.started_at and run.stop_reason not in ("", Reason.CANCELLED, *PARENT_ENDINGS)
    state = RunState.STOPPED if by_rule else RunState.CANCELLED
    return Outcome(state, run.stop_reason or Reason.CANCELLED, run.stop_message)


def killed(cause: str, comment: str) -> Outcome:
    return Outcome(RunState.FAILED, cause, f"{_CAUSE_MESSAGES[Cause(cause)]} {comment}".strip())


def _cut_off(attempt: Attempt) -> Outcome:
    if attempt.run.cut_offs + 1 < MAX_CUT_OFFS:
        return Outcome(RunState.WAITING, Reason.CUT_OFF, "Its job ended first, so it starts again.")
    message = f"Its job ended before it did, {MAX_CUT_OFFS} times. {attempt.job.comment}"
    return Outcome(RunState.FAILED, Reason.CUT_OFF, message.strip())


def _signalled(attempt: Attempt) -> Outcome:
    walltime = attempt.job.experiment.site["resources"]["walltime"]
    start, end = attempt.job.started_at, attempt.ended_at
    # Some schedulers keep no history, so recognise a walltime kill by the time that the job ran.
    if walltime and start and end and (end - start).total_seconds() >= walltime * 0.99:
        return killed(Cause.WALLTIME, "")
    message = f"It was ended by SIG{attempt.signal}. {_error_line(attempt)}"
    return Outcome(RunState.FAILED, Reason.SIGNAL, message.strip())


def _without_record(attempt: Attempt) -> Outcome:
    job = attempt.job
    if job.exit_code == 128 + 9:  # its log has nothing to say of that
        return Outcome(RunState.FAILED, Reason.SIGNAL, f"Its job was killed. {job.comment}".strip())
    if job.exit_code or job.ended_normally:
        stage = "while it ran" if attempt.started_at else "before it began"
        message = f"Its job failed {stage}. {_error_line(attempt) or job.comment}"
        return Outcome(RunState.FAILED, Reason.JOB_FAILED, message.strip())
    message = "Its job has left the scheduler, and there is no record of how the run ended."
    return Outcome(RunState.LOST, Reason.NO_RECORD, message)


def _error_line(attempt: Attempt) -> str:
    """The line that best explains a failure, from the rank's, the launcher's or the job's log."""
    own = attempt.streams.filter(kind=Stream.Kind.LOG, rank=attempt.failed_rank)
    launch = attempt.streams.filter(kind=Stream.Kind.LAUNCH_LOG)
    return _first_error_line([*own, *launch]) or job_error_line(attempt.job)


def job_error_line(job: Job) -> str:
    return _first_error_line(job.streams.filter(kind=Stream.Kind.JOB_LOG))


def _first_error_line(logs: Iterable[Stream]) -> str:
    """The first error in the first log that is not empty, or else that log's last message."""
    for stream in logs:
        if text := collapse(filestore.log_tail(stream)).strip():
            return first_error(text) or last_message(text)
    return ""

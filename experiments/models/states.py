"""The states of runs, jobs and experiments, and the moves that are allowed between them."""

from django.db.models import TextChoices


class RunState(TextChoices):
    WAITING = "waiting"  # held in the portal
    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"
    STOPPED = "stopped"  # early, by the search or for a NaN
    LOST = "lost"


LIVE = (RunState.WAITING, RunState.QUEUED, RunState.RUNNING)
FINAL = tuple(state for state in RunState if state not in LIVE)
RERUNNABLE = (RunState.FAILED, RunState.LOST, RunState.CANCELLED)

TRANSITIONS: dict[str, tuple[RunState, ...]] = {
    # A job can run before the portal has heard that it was accepted.
    RunState.WAITING: (RunState.QUEUED, RunState.RUNNING, RunState.FAILED, RunState.CANCELLED),
    RunState.QUEUED: (
        RunState.WAITING,  # its packed job ended before its turn, or it is retried
        RunState.RUNNING,
        RunState.FAILED,
        RunState.CANCELLED,
        RunState.LOST,
    ),
    RunState.RUNNING: (RunState.WAITING, RunState.QUEUED, *FINAL),  # to go on; requeued
    RunState.SUCCEEDED: (),
    RunState.STOPPED: (),
    **dict.fromkeys(RERUNNABLE, (RunState.WAITING,)),
}


class Reason(TextChoices):
    """Stable codes. The reasons of `clusters.errors` and the schedulers' causes are used too."""

    LIMIT = "limit"
    PAUSED = "paused"
    FREEZING = "freezing"
    SUBMITTING = "submitting"
    PENDING = "pending"
    HELD = "held"
    REQUEUED = "requeued"
    CUT_OFF = "cut_off"
    RETRY = "retry"
    CONTINUATION = "continuation"
    CODE = "code"
    WORKDIR = "workdir"
    REFUSED = "refused"
    MODULE = "module"
    SETUP = "setup"
    EXIT_CODE = "exit_code"
    SIGNAL = "signal"
    JOB_FAILED = "job_failed"
    OUTPUT_LOST = "output_lost"
    NO_RECORD = "no_record"
    CANCELLED = "cancelled"
    EARLY_STOP = "early_stop"
    NAN = "nan"
    BUDGET = "budget"
    HALTED = "halted"
    NO_OBJECTIVE = "no_objective"


class ExperimentState(TextChoices):
    WAITING = "waiting"
    RUNNING = "running"
    PAUSED = "paused"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"


UNFINISHED = (ExperimentState.WAITING, ExperimentState.RUNNING, ExperimentState.PAUSED)


class JobPhase(TextChoices):
    """How far a job's submission has come. What the scheduler says of it is kept beside this."""

    UNSENT = "unsent"  # the token is committed; the command may have been sent
    UNKNOWN = "unknown"  # the scheduler's answer was lost, so the job is looked for by name
    ACCEPTED = "accepted"
    CLOSED = "closed"  # nothing is left to do or to learn

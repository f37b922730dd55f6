"""The states of runs, jobs and experiments, and the moves that are allowed between them."""

from dataclasses import dataclass

from django.db.models import TextChoices


class RunState(TextChoices):
    WAITING = "waiting"  # in the portal, not yet with the scheduler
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

# `Run.move` and `transitions.move_all` enforce this.
RUN_TRANSITIONS: dict[str, tuple[RunState, ...]] = {
    # A job can run before the portal has heard that it was accepted.
    RunState.WAITING: (RunState.QUEUED, RunState.RUNNING, RunState.FAILED, RunState.CANCELLED),
    RunState.QUEUED: (
        RunState.WAITING,  # its packed job ended before starting it, or it is retried
        RunState.RUNNING,
        RunState.FAILED,
        RunState.CANCELLED,
        RunState.LOST,
    ),
    RunState.RUNNING: (RunState.WAITING, RunState.QUEUED, *FINAL),  # WAITING: continued or retried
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
    IDLE_GPU = "idle_gpu"
    BUDGET = "budget"
    HALTED = "halted"
    NO_OBJECTIVE = "no_objective"
    PARENT = "parent"
    PARENT_FAILED = "parent_failed"
    PARENT_CANCELLED = "parent_cancelled"


PARENT_ENDINGS = (Reason.PARENT_FAILED, Reason.PARENT_CANCELLED)  # for which a step is cancelled


@dataclass(frozen=True)
class Outcome:
    """The state that a run enters when one of its attempts ends, and why."""

    state: RunState
    reason: str
    message: str


class ExperimentState(TextChoices):
    WAITING = "waiting"
    RUNNING = "running"
    PAUSED = "paused"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"


UNFINISHED = (ExperimentState.WAITING, ExperimentState.RUNNING, ExperimentState.PAUSED)


class JobPhase(TextChoices):
    """How far the portal has got with a job. `Job.state` is what the scheduler says of it."""

    UNSENT = "unsent"  # the submit command is due; it may have run already without a receipt read
    UNKNOWN = "unknown"  # the scheduler's answer was lost, so polls look for the job by name
    ACCEPTED = "accepted"  # the scheduler has it, so polls ask for its state
    CLOSED = "closed"  # the portal has finished with it


# `Job.move` enforces this. A job may always stay in its phase.
JOB_TRANSITIONS: dict[str, tuple[JobPhase, ...]] = {
    JobPhase.UNSENT: (
        JobPhase.ACCEPTED,  # the receipt or the job's journal gave its id
        JobPhase.UNKNOWN,  # the answer was lost, or the portal was restored from a backup
        JobPhase.CLOSED,  # it was refused or withdrawn, and no earlier try can still start
    ),
    JobPhase.UNKNOWN: (
        JobPhase.ACCEPTED,  # it was found by name, or its journal appeared
        JobPhase.UNSENT,  # it was not found within the grace period, so it gets another try
    ),
    JobPhase.ACCEPTED: (JobPhase.CLOSED,),  # it has ended, and its files have been read
    JobPhase.CLOSED: (),
}

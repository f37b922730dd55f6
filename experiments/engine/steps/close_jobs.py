"""Close the jobs that have ended, once their attempts are settled and their files are read."""

from django.db.models import Q

from clusters.schedulers import JobState
from experiments.engine import outcomes
from experiments.engine.lease import Cycle
from experiments.engine.steps.settle import HAS_UNREAD_OUTPUT
from experiments.models import Experiment, Job
from experiments.models.states import JobPhase, Reason, RunState
from experiments.services import transitions

MAX_EMPTY_JOBS = 3  # packed jobs in a row that start no run, after which the experiment halts


def close_jobs(cycle: Cycle) -> None:
    for job in cycle.jobs().filter(Q(left_at__isnull=False) | Q(ended_at__isnull=False)):
        with cycle.isolate_errors(job):
            if not job.attempts.filter(is_open=True).exists():
                _close_job(cycle, job)
            elif job.is_packed and _starts_no_more_runs(cycle, job):
                _return_unstarted_runs(cycle, job)


def _close_job(cycle: Cycle, job: Job) -> None:
    if job.attempts.filter(HAS_UNREAD_OUTPUT).exists():
        return
    if job.ended_normally or (job.has_left and (job.is_marked or not job.has_journal)):
        with cycle.write():
            job.move(JobPhase.CLOSED, state=JobState.ENDED if job.ended_at else job.state)
            job.streams.update(is_done=True)
        cycle.schedule_next()
    elif job.has_left and not job.cancel_wanted:
        # The scheduler may yet start it again, so have the cancel marker written first.
        with cycle.write():
            Job.objects.filter(pk=job.pk).update(cancel_wanted=True)
        cycle.schedule_next()


def _starts_no_more_runs(cycle: Cycle, job: Job) -> bool:
    if job.has_left and job.ended_at:
        return True
    return outcomes.is_journal_complete(job, cycle.read_at, cycle.grace)


def _return_unstarted_runs(cycle: Cycle, job: Job) -> None:
    """Runs that a packed job never started wait for the next job, and lose no attempt."""
    unstarted = job.attempts.filter(is_open=True, started_at=None)
    if not (run_ids := list(unstarted.values_list("run", flat=True))):
        return
    with cycle.write():
        experiment = Experiment.objects.get(pk=job.experiment_id)
        unstarted.delete()
        runs = experiment.runs.filter(pk__in=run_ids)
        for run in runs.exclude(stop_reason=""):
            run.move(RunState.CANCELLED, run.stop_reason, run.stop_message)
        message = "Its job ended before its turn, so it goes into the next."
        transitions.move_all(experiment, runs.filter(stop_reason=""), RunState.WAITING, "", message)
        _count_empty_jobs(experiment, job)
    cycle.schedule_next()


def _count_empty_jobs(experiment: Experiment, job: Job) -> None:
    """Halt an experiment whose jobs keep failing at their start, or it would submit for ever."""
    is_empty = not (job.attempts.exists() or job.spool_closed or job.cancel_wanted or job.awaits)
    experiment.empty_jobs = experiment.empty_jobs + 1 if is_empty else 0
    experiment.save(update_fields=["empty_jobs"])
    if experiment.empty_jobs >= MAX_EMPTY_JOBS:
        error = outcomes.job_error_line(job) or job.comment
        message = f"{MAX_EMPTY_JOBS} jobs in a row ended before any run began. {error}"
        transitions.halt(experiment, Reason.JOB_FAILED, message.strip(), RunState.FAILED)

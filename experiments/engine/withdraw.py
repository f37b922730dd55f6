"""Stop what can be stopped without the cluster, so that it need not be within reach."""

from django.db.models import Q

from experiments.engine import jobs as job_moves
from experiments.engine.lease import Cycle
from experiments.models import Job, Run
from experiments.states import ExperimentState, JobPhase, Reason, RunState


def withdraw(cycle: Cycle) -> None:
    unsent = cycle.jobs().filter(phase=JobPhase.UNSENT, sent_at=None, unanswered=0)
    if not cycle.cluster.paused:
        told = cycle.attempts().exclude(run__stop_reason="").values("job")
        halted = ~Q(experiment__reason="") | Q(experiment__state=ExperimentState.PAUSED)
        unsent = unsent.filter(halted | Q(pk__in=told) | Q(cancel_wanted=True))
    if unsent.exists():
        with cycle.write():
            for job in unsent:
                with cycle.apart(job):
                    _take_back(job)
    if cycle.account.forbidden:
        _let_go(cycle)


def _take_back(job: Job) -> None:
    """Nothing of it has reached the scheduler. Left open, it would hold a place for nothing."""
    experiment, attempts = job.experiment, job.attempts.filter(is_open=True)
    if experiment.reason or attempts.exclude(run__stop_reason="").exists():
        reason = experiment.reason or Reason.CANCELLED
        message = experiment.message or "It was never sent."
        job_moves.abandon(job, RunState.CANCELLED, reason, message)
        return
    message = "Submissions were paused before its job was sent."
    job_moves.tell_unstarted(job, RunState.WAITING, Reason.PAUSED, message)
    attempts.delete()
    job_moves.abandon(job, RunState.WAITING, Reason.PAUSED, message)


def _let_go(cycle: Cycle) -> None:
    """The portal may no longer log in. Cancelled runs end here, and their jobs if it ever may."""
    told = cycle.attempts().exclude(run__stop_reason="")
    if not told.exists():
        return
    with cycle.write():
        for attempt in told:
            job = attempt.job
            message = (
                f"{attempt.run.stop_message} Job {job} may still be running, as the portal cannot "
                f"log in as {cycle.account}: {cycle.account.forbidden}"
            )
            Run.objects.filter(pk=attempt.run_id).update(stop_message=message)
            job_moves.close(attempt, RunState.CANCELLED, Reason.CANCELLED, message)
            if not job.attempts.filter(is_open=True).exists():
                Job.objects.filter(pk=job.pk).update(cancel_wanted=True, retry_at=None)

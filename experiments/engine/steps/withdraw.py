"""Stop what can be stopped without reaching the cluster: unsent jobs and cancelled runs."""

from datetime import timedelta

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from experiments.engine import job_updates
from experiments.engine.lease import Cycle
from experiments.models import Attempt, Event, EventKind, Job, Run
from experiments.models.states import ExperimentState, JobPhase, Reason, RunState
from experiments.services import deactivation

CANCEL_TIMEOUT = timedelta(hours=1)  # how long a cancelled run waits for an unreachable cluster


def withdraw(cycle: Cycle) -> None:
    if not cycle.account.user.is_active:  # in case it was deactivated with no Django signal
        with cycle.write():
            deactivation.end_work(cycle.account)
    unsent = cycle.jobs().filter(phase=JobPhase.UNSENT, sent_at=None, unanswered=0)
    if not cycle.cluster.paused:
        stopping = cycle.attempts().exclude(run__stop_reason="").values("job")
        halted = ~Q(experiment__reason="") | Q(experiment__state=ExperimentState.PAUSED)
        outdated = ~Q(experiment__site__scheduler=cycle.cluster.scheduler) | ~Q(former_scheduler="")
        unsent = unsent.filter(halted | outdated | Q(pk__in=stopping) | Q(cancel_wanted=True))
    if unsent.exists():
        with cycle.write():
            for job in unsent:
                with cycle.isolate_errors(job):
                    _withdraw_job(job, cycle.cluster.scheduler)
    if cycle.account.lacks_privilege:
        why = f"the portal cannot log in as {cycle.account}: {cycle.account.forbidden}"
        with cycle.write():
            _cancel_without_cluster(cycle.attempts().exclude(run__stop_reason=""), why)


def _withdraw_job(job: Job, scheduler: str) -> None:
    """Close a job that was never sent, so that it no longer counts against the limits."""
    experiment, attempts = job.experiment, job.attempts.filter(is_open=True)
    if experiment.reason or attempts.exclude(run__stop_reason="").exists():
        reason = experiment.reason or Reason.CANCELLED
        message = experiment.message or "It was never sent."
        job_updates.abandon(job, RunState.CANCELLED, reason, message)
        return
    message = "Submissions were paused before its job was sent."
    if job.scheduler.name != scheduler:
        message = "The cluster's scheduler was changed before its job was sent."
    job_updates.move_unstarted_runs(job, RunState.WAITING, Reason.PAUSED, message)
    attempts.delete()
    job_updates.abandon(job, RunState.WAITING, Reason.PAUSED, message)


def cancel_while_unreachable(cycle: Cycle, problem: str) -> None:
    """Show the problem on runs being cancelled. After an hour, mark them cancelled anyway."""
    stopping = cycle.attempts().filter(run__stop_reason=Reason.CANCELLED)
    if not stopping.exists():
        return
    message = f"It will be cancelled when the cluster can be reached. {problem}"
    Run.objects.filter(pk__in=stopping.values("run")).exclude(message=message).update(
        message=message
    )
    recent_cancels = Event.objects.filter(
        kind=EventKind.CANCEL, job=None, at__gt=timezone.now() - CANCEL_TIMEOUT
    )
    its_recent_cancel = recent_cancels.filter(
        Q(run=OuterRef("run")) | Q(run=None, experiment=OuterRef("job__experiment"))
    )
    # A packed job that has other runs is not cancelled, and `cancel` stops only its open attempts.
    jobs_to_wait_for = (
        cycle.attempts().filter(Q(run__stop_reason="") | Exists(its_recent_cancel)).values("job")
    )
    _cancel_without_cluster(
        stopping.exclude(job__in=jobs_to_wait_for), f"the cluster is out of reach. {problem}"
    )


def _cancel_without_cluster(attempts: QuerySet[Attempt], why: str) -> None:
    """Mark these runs cancelled now. Their jobs are ended if the cluster is reached again."""
    for attempt in attempts:
        job = attempt.job
        message = f"{attempt.run.stop_message} Job {job} may still be running, as {why}"
        Run.objects.filter(pk=attempt.run_id).update(stop_message=message)
        job_updates.close(attempt, RunState.CANCELLED, Reason.CANCELLED, message)
        if not job.attempts.filter(is_open=True).exists():
            Job.objects.filter(pk=job.pk).update(cancel_wanted=True, retry_at=None)

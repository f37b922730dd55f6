"""Stop what can be stopped without the cluster, so that it need not be within reach."""

from datetime import timedelta

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from experiments.engine import job_updates
from experiments.engine.lease import Cycle
from experiments.models import Attempt, Event, EventKind, Job, Run
from experiments.models.states import ExperimentState, JobPhase, Reason, RunState
from experiments.services import deactivation

PATIENCE = timedelta(hours=1)  # of a cancelled run with a cluster that is out of reach


def withdraw(cycle: Cycle) -> None:
    if not cycle.account.user.is_active:  # also if no signal said so
        with cycle.write():
            deactivation.end_work(cycle.account)
    unsent = cycle.jobs().filter(phase=JobPhase.UNSENT, sent_at=None, unanswered=0)
    if not cycle.cluster.paused:
        told = cycle.attempts().exclude(run__stop_reason="").values("job")
        halted = ~Q(experiment__reason="") | Q(experiment__state=ExperimentState.PAUSED)
        outdated = ~Q(experiment__site__scheduler=cycle.cluster.scheduler) | ~Q(former_scheduler="")
        unsent = unsent.filter(halted | outdated | Q(pk__in=told) | Q(cancel_wanted=True))
    if unsent.exists():
        with cycle.write():
            for job in unsent:
                with cycle.isolate_errors(job):
                    _take_back(job, cycle.cluster.scheduler)
    if cycle.account.lacks_privilege:
        why = f"the portal cannot log in as {cycle.account}: {cycle.account.forbidden}"
        with cycle.write():
            _let_go(cycle.attempts().exclude(run__stop_reason=""), why)


def _take_back(job: Job, scheduler: str) -> None:
    """Nothing of it has reached the scheduler. Left open, it would hold a place for nothing."""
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


def cancel_while_unreachable(cycle: Cycle, obstacle: str) -> None:
    """The cluster is out of reach. Its cancelled runs say so, and in the end wait no longer."""
    told = cycle.attempts().filter(run__stop_reason=Reason.CANCELLED)
    if not told.exists():
        return
    message = f"It will be cancelled when the cluster can be reached. {obstacle}"
    Run.objects.filter(pk__in=told.values("run")).exclude(message=message).update(message=message)
    lately = Event.objects.filter(kind=EventKind.CANCEL, job=None, at__gt=timezone.now() - PATIENCE)
    fresh = lately.filter(
        Q(run=OuterRef("run")) | Q(run=None, experiment=OuterRef("job__experiment"))
    )
    # One run of a packed job can only be stopped while its attempt is open.
    needed = cycle.attempts().filter(Q(run__stop_reason="") | Exists(fresh)).values("job")
    _let_go(told.exclude(job__in=needed), f"the cluster is out of reach. {obstacle}")


def _let_go(attempts: QuerySet[Attempt], why: str) -> None:
    """Their runs end here, and their jobs if the portal ever gets to the cluster again."""
    for attempt in attempts:
        job = attempt.job
        message = f"{attempt.run.stop_message} Job {job} may still be running, as {why}"
        Run.objects.filter(pk=attempt.run_id).update(stop_message=message)
        job_updates.close(attempt, RunState.CANCELLED, Reason.CANCELLED, message)
        if not job.attempts.filter(is_open=True).exists():
            Job.objects.filter(pk=job.pk).update(cancel_wanted=True, retry_at=None)

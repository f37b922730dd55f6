"""Give runs their final states, close jobs that are over, and conclude experiments."""

from datetime import datetime

from django.db.models import Exists, F, OuterRef, Q
from django.utils import timezone

from clusters.schedulers import JobState
from experiments import objective
from experiments.engine import job_updates, outcomes, retry_policy
from experiments.engine.lease import Cycle
from experiments.engine.outcomes import Outcome
from experiments.models import Attempt, Experiment, Job, Run, Stream
from experiments.models.states import LIVE, JobPhase, Reason, RunState
from experiments.services import transitions

MOST_BARREN_JOBS = 3
UNSETTLED = "The portal failed to work out how it ended. Its log has the details for an admin."

_UNREAD = Q(hunt_at__isnull=False) | Q(
    Exists(Stream.objects.filter(attempt=OuterRef("pk"), is_done=False))
)


def settle(cycle: Cycle) -> None:
    now = timezone.now()
    back_in_queue = Q(state__in=(JobState.QUEUED, JobState.HELD), checked_at__gt=F("seen_at"))
    for job in cycle.jobs().filter(back_in_queue):
        with cycle.write(), cycle.isolate_errors(job):
            job_updates.requeue(job)
            retry_policy.enforce_requeue_limit(job)
            if job.state == JobState.HELD:
                job_updates.move_unstarted_runs(job, RunState.QUEUED, Reason.HELD, job.comment)
    _settle_attempts(cycle, now)
    for job in cycle.jobs().filter(Q(left_at__isnull=False) | Q(ended_at__isnull=False)):
        with cycle.isolate_errors(job):
            _wind_up(cycle, job)


def _settle_attempts(cycle: Cycle, now: datetime) -> None:
    ended = Q(job__left_at__isnull=False) | Q(job__ended_at__isnull=False)
    spooled = Q(job__experiment__site__packed=True, started_at=None)
    attempts = cycle.attempts().filter(Q(end_seen_at__isnull=False) | ended).exclude(spooled)
    decided: list[tuple[Attempt, Outcome]] = []
    troubled: list[int] = []
    for attempt in attempts.exclude(Q(end_seen_at__isnull=False) & _UNREAD):
        with cycle.isolate_errors(attempt) as work:
            if outcome := outcomes.decide(attempt, cycle.read_at, cycle.grace):
                decided.append((attempt, outcome))
        if work.failed:
            troubled.append(attempt.run_id)
    # A flood of output can take hours to read. That goes on, but a cancelled run need not wait.
    overdue = Q(run__stop_reason=Reason.CANCELLED, end_seen_at__lt=now - cycle.grace)
    flooded = list(attempts.filter(overdue & _UNREAD))
    if not (decided or troubled or flooded):
        return
    with cycle.write():
        for attempt, outcome in decided:
            with cycle.isolate_errors(attempt) as work:
                if attempt.end_seen_at:
                    _finish(attempt, outcome)
                else:  # look once more: the record may yet be there
                    job_updates.drain(attempt)
                cycle.schedule_next(1)
            if work.failed:
                troubled.append(attempt.run_id)
        for attempt in [*flooded, *cycle.attempts().filter(run__in=troubled)]:
            if attempt.run.stop_reason:
                job_updates.close(attempt, RunState.CANCELLED, Reason.CANCELLED, "")
            else:
                attempt.run.warn([UNSETTLED])


def _finish(attempt: Attempt, outcome: Outcome) -> None:
    run = attempt.run
    run.experiment = attempt.job.experiment
    outcome = retry_policy.apply_retry_policy(attempt, outcome)
    message, fields = outcome.message, {"exit_code": attempt.exit_code}
    if outcome.state in (RunState.SUCCEEDED, RunState.STOPPED):
        remark = objective.record(run)
        if outcome.state == RunState.SUCCEEDED:
            message = f"{message} {remark}".strip()
    elif outcome.reason == Reason.CUT_OFF:
        fields = {"cut_offs": run.cut_offs + 1}
    elif outcome.reason == Reason.RETRY:
        fields = {"retries": run.retries + 1}
    elif outcome.reason == Reason.CONTINUATION:
        fields = {"continuations": run.continuations + 1}
    Run.objects.filter(pk=run.pk).update(**fields)
    job_updates.close(attempt, outcome.state, outcome.reason, message)
    if outcome.reason == Reason.CODE:  # no other run can start on damaged code
        experiment = Experiment.objects.get(pk=run.experiment_id)
        transitions.halt(experiment, Reason.CODE, outcome.message, RunState.FAILED)


def _wind_up(cycle: Cycle, job: Job) -> None:
    complete = (job.has_left and job.ended_at) or outcomes.is_over(job, cycle.read_at, cycle.grace)
    if job.attempts.filter(is_open=True).exists():
        if complete and job.experiment.spec.pack:
            _return_unstarted(cycle, job)
        return
    if job.attempts.filter(_UNREAD).exists() or not (job.ended_freely or job.has_left):
        return
    may_close = job.ended_freely or job.is_marked
    if job.cancel_wanted and not may_close:
        return
    with cycle.write():
        if may_close:
            job.move(JobPhase.CLOSED, state=JobState.ENDED if job.ended_at else job.state)
            job.streams.update(is_done=True)
        else:  # should it come back after all, it must find the marker
            Job.objects.filter(pk=job.pk).update(cancel_wanted=True)
    cycle.schedule_next()


def _return_unstarted(cycle: Cycle, job: Job) -> None:
    """Runs that a packed job never began go into the next, at no cost to them."""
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
        barren = not (job.attempts.exists() or job.spool_closed or job.cancel_wanted)
        experiment.barren_jobs = experiment.barren_jobs + 1 if barren else 0
        experiment.save(update_fields=["barren_jobs"])
        if experiment.barren_jobs >= MOST_BARREN_JOBS:
            said = outcomes.job_error_line(job) or job.comment
            message = f"{MOST_BARREN_JOBS} jobs in a row ended before any run began. {said}"
            transitions.halt(experiment, Reason.JOB_FAILED, message.strip(), RunState.FAILED)
    cycle.schedule_next()


def conclude(cycle: Cycle) -> None:
    with cycle.write():
        for experiment in cycle.experiments():
            with cycle.isolate_errors(experiment):
                _conclude(cycle, experiment)


def _conclude(cycle: Cycle, experiment: Experiment) -> None:
    if not experiment.reason and transitions.is_over_budget(experiment):
        message = f"Its {experiment.spec.max_node_hours:g} node-hours are spent."
        transitions.halt(experiment, Reason.BUDGET, message)
        live = experiment.runs.filter(state__in=LIVE, stop_reason="")
        live.update(stop_reason=Reason.BUDGET, stop_message=message)
        cycle.schedule_next()
    elif experiment.reason:  # runs may have come back from a job since it was halted
        transitions.halt(experiment, experiment.reason, experiment.message)
    transitions.update(experiment)

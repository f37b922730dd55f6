"""Stop jobs and runs that were asked to stop.

A submitted job gets a cancel marker, so that it runs nothing if it starts later, and the scheduler
is asked to end it. One run of a packed job gets a stop file, and the job goes on.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta

from django.db.models import Q
from django.utils import timezone

from clusters.models import Usage
from clusters.schedulers import JobState, SchedulerUnavailable
from clusters.shell import decode_output, join
from experiments import remote
from experiments.engine import job_updates
from experiments.engine.attached import status as attached_status
from experiments.engine.lease import Cycle
from experiments.engine.steps import poll
from experiments.models import Attempt, Event, EventKind, Job
from experiments.models.states import JobPhase, Reason, RunState

RESEND_AFTER = timedelta(seconds=60)


def cancel(cycle: Cycle) -> None:
    _flag_jobs_to_cancel(cycle)
    _cancel_submitted(cycle)
    _cancel_attached(cycle)


def _cancel_attached(cycle: Cycle) -> None:
    """They get no marker, as they would not look for it."""
    wanted = cycle.jobs().filter(cancel_wanted=True, tracking=Job.Tracking.SCHEDULER, left_at=None)
    due = Q(cancel_sent_at=None) | Q(cancel_sent_at__lt=timezone.now() - RESEND_AFTER)
    if cycle.lease.exclude(poll_problem="").exists():  # wait until a poll is answered
        return
    for jobs in job_updates.by_scheduler(wanted.filter(due)):
        try:
            attached_status.cancel(cycle, jobs)
        except SchedulerUnavailable as error:
            with cycle.write():
                cycle.lease.update(poll_problem=poll.problem_text(error))


def _cancel_submitted(cycle: Cycle) -> None:
    jobs = list(cycle.jobs().filter(cancel_wanted=True, tracking=Job.Tracking.JOURNAL))
    unmarked = [job for job in jobs if not job.is_marked]
    to_end = [job for job in jobs if _may_ask_scheduler(cycle, job, timezone.now())]
    packed = (
        cycle.attempts().filter(job__experiment__site__packed=True).exclude(run__stop_reason="")
    )
    stopping = list(packed.filter(job__cancel_wanted=False, stop_sent=False))
    if not (unmarked or to_end or stopping):
        return
    lines = [remote.source("control.sh")]
    lines += [f"mark_cancelled {join([job.token, job.directory])}" for job in unmarked]
    lines += [f"stop_run {join([str(a.pk), a.job.directory, a.task])}" for a in stopping]
    by_scheduler = job_updates.by_scheduler(to_end)
    for group in by_scheduler:
        command = group[0].scheduler.cancel_command([job.ref for job in group])
        lines.append(f"(\n{command}\n) >&2 </dev/null")
    result = cycle.run("\n".join(lines), login=bool(to_end), timeout=120)
    rows = (line.partition(" ") for line in decode_output(result.stdout).splitlines())
    answers = {key: answer for key, _, answer in rows}
    with cycle.write():
        _record_answers(unmarked, stopping, answers)
        for job in to_end:
            Job.objects.filter(pk=job.pk).update(cancel_sent_at=timezone.now())
            Event.record(job, EventKind.CANCEL, f"Asked the scheduler to end job {job}.")
        if to_end:
            Usage.add(cycle.cluster, scheduler_calls=len(by_scheduler))


def _flag_jobs_to_cancel(cycle: Cycle) -> None:
    """Flag a job whose run was stopped, or that has not started and has no run left.

    A packed job carries other runs too, so it is cancelled only with its whole experiment.
    """
    with_stopped_run = cycle.attempts().exclude(run__stop_reason="").values("job")
    packed = Q(experiment__site__packed=True)
    unneeded = ~Q(pk__in=cycle.attempts().values("job")) & Q(started_at=None)
    experiment_stopped = Q(experiment__reason__in=(Reason.CANCELLED, Reason.BUDGET))
    jobs = cycle.jobs().filter(cancel_wanted=False, ended_at=None)
    jobs = jobs.filter(
        (~packed & Q(pk__in=with_stopped_run)) | (packed & experiment_stopped) | unneeded
    )
    if ids := list(jobs.values_list("pk", flat=True)):
        with cycle.write():
            Job.objects.filter(pk__in=ids).update(cancel_wanted=True, retry_at=None)


def _may_ask_scheduler(cycle: Cycle, job: Job, now: datetime) -> bool:
    if job.phase != JobPhase.ACCEPTED or job.has_left or job.state == JobState.ENDING:
        return False
    confirmed_at = job.checked_at or job.sent_at or job.created_at
    if job.cancel_sent_at and confirmed_at < job.cancel_sent_at + RESEND_AFTER:
        return False
    # Schedulers reuse ids. Cancel only an id that was recently seen with this job's name.
    return now - confirmed_at < timedelta(seconds=3 * cycle.cluster.poll_interval + 60)


def _record_answers(
    jobs: Sequence[Job], attempts: Sequence[Attempt], answers: dict[str, str]
) -> None:
    """Apply the answers. "unclaimed" means that it had not started, and now never will."""
    never_started = [one for one in attempts if answers.get(str(one.pk)) == "unclaimed"]
    for job in jobs:
        answer = answers.get(job.token)
        if answer == "unwritable":
            if job.phase == JobPhase.ACCEPTED and not job.has_left:
                continue
            # The scheduler lists no job, and the directory may be purged or read-only for good.
            message = "The marker that stops a starting job could not be written."
            Event.record(job, EventKind.CANCEL, message)
        if answer:
            Job.objects.filter(pk=job.pk).update(is_marked=True)
        if answer == "unclaimed":
            never_started += job.attempts.filter(is_open=True, started_at=None)
    answered = [one.pk for one in attempts if str(one.pk) in answers]
    Attempt.objects.filter(pk__in=answered).update(stop_sent=True)
    for attempt in never_started:
        job_updates.close(attempt, RunState.CANCELLED, Reason.CANCELLED, "")

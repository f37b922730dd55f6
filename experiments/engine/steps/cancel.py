"""End what was told to stop: by a marker that a starting job obeys, and by the scheduler."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from django.db.models import Q
from django.utils import timezone

from clusters.models import Usage
from clusters.schedulers import JobState
from clusters.shell import decode_output, join
from experiments import remote
from experiments.engine import job_updates
from experiments.engine.lease import Cycle
from experiments.models import Attempt, Event, EventKind, Job
from experiments.models.states import JobPhase, Reason, RunState

ASK_AGAIN = timedelta(seconds=60)


def cancel(cycle: Cycle) -> None:
    _choose_jobs(cycle)
    jobs = list(cycle.jobs().filter(cancel_wanted=True))
    unmarked = [job for job in jobs if not job.is_marked]
    deletable = [job for job in jobs if _may_delete(cycle, job, timezone.now())]
    packed = (
        cycle.attempts().filter(job__experiment__site__packed=True).exclude(run__stop_reason="")
    )
    stopping = list(packed.filter(job__cancel_wanted=False, stop_sent=False))
    if not (unmarked or deletable or stopping):
        return
    lines = [remote.source("control.sh")]
    lines += [f"mark_cancelled {join([job.token, job.directory])}" for job in unmarked]
    lines += [f"stop_run {join([str(a.pk), a.job.directory, a.task])}" for a in stopping]
    by_scheduler = job_updates.by_scheduler(deletable)
    for its in by_scheduler:
        command = its[0].scheduler.cancel_command([job.ref for job in its])
        lines.append(f"(\n{command}\n) >&2 </dev/null")
    result = cycle.run("\n".join(lines), login=bool(deletable), timeout=120)
    rows = (line.partition(" ") for line in decode_output(result.stdout).splitlines())
    answers = {key: answer for key, _, answer in rows}
    with cycle.write():
        _note_markers(unmarked, stopping, answers)
        for job in deletable:
            Job.objects.filter(pk=job.pk).update(cancel_sent_at=timezone.now())
            Event.record(job, EventKind.CANCEL, f"Asked the scheduler to end job {job}.")
        if deletable:
            Usage.add(cycle.cluster, scheduler_calls=len(by_scheduler))


def _choose_jobs(cycle: Cycle) -> None:
    """A job goes with its run, a packed one with its experiment, and any that waits for no run."""
    told = cycle.attempts().exclude(run__stop_reason="").values("job")
    packed = Q(experiment__site__packed=True)
    unneeded = ~Q(pk__in=cycle.attempts().values("job")) & Q(started_at=None)
    over = Q(experiment__reason__in=(Reason.CANCELLED, Reason.BUDGET))
    doomed = cycle.jobs().filter(cancel_wanted=False, ended_at=None)
    doomed = doomed.filter((~packed & Q(pk__in=told)) | (packed & over) | unneeded)
    if ids := list(doomed.values_list("pk", flat=True)):
        with cycle.write():
            Job.objects.filter(pk__in=ids).update(cancel_wanted=True, retry_at=None)


def _may_delete(cycle: Cycle, job: Job, now: datetime) -> bool:
    if job.phase != JobPhase.ACCEPTED or job.has_left or job.state == JobState.ENDING:
        return False
    confirmed_at = job.checked_at or job.sent_at or job.created_at
    if job.cancel_sent_at and confirmed_at < job.cancel_sent_at + ASK_AGAIN:
        return False
    # Ids get recycled, so one that has not lately been seen under our name waits for a poll.
    return now - confirmed_at < timedelta(seconds=3 * cycle.cluster.poll_interval + 60)


def _note_markers(
    jobs: Sequence[Job], attempts: Sequence[Attempt], answers: dict[str, str]
) -> None:
    never_to_run = [one for one in attempts if answers.get(str(one.pk)) == "unclaimed"]
    for job in jobs:
        answer = answers.get(job.token)
        if answer == "unwritable":
            if job.phase == JobPhase.ACCEPTED and not job.has_left:
                continue
            # No job is in sight, and a purged or read-only directory may never take the marker.
            message = "The marker that stops a starting job could not be written."
            Event.record(job, EventKind.CANCEL, message)
        if answer:
            Job.objects.filter(pk=job.pk).update(is_marked=True)
        if answer == "unclaimed":
            never_to_run += job.attempts.filter(is_open=True, started_at=None)
    answered = [one.pk for one in attempts if str(one.pk) in answers]
    Attempt.objects.filter(pk__in=answered).update(stop_sent=True)
    for attempt in never_to_run:
        job_updates.close(attempt, RunState.CANCELLED, Reason.CANCELLED, "")

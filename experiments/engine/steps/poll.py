"""Ask the scheduler one question about all of an account's jobs. A failed poll changes nothing.

The question is the most overdue one: the status of accepted jobs, the history of jobs that are no
longer listed, or the ids of jobs whose submission got no answer. Attached jobs have their own forms
of the first two.
"""

from collections import defaultdict
from collections.abc import Callable
from datetime import datetime, timedelta

from django.db.models import F, Q
from django.utils import timezone

from clusters.errors import CommandInterrupted
from clusters.models import Cluster, Usage
from clusters.models.work import CLOCK_TOLERANCE
from clusters.schedulers import JobState, JobStatus, SchedulerUnavailable
from clusters.shell import Result
from experiments import masking
from experiments.engine import clocks, job_updates
from experiments.engine.attached import status as attached_status
from experiments.engine.lease import Cycle
from experiments.models import Job, Run
from experiments.models.states import JobPhase, Reason, RunState

Question = Callable[[Cycle, list[Job], datetime], None]

MAX_UNANSWERED_TRIES = 3
BACKGROUND_INTERVALS = 3  # `cancel` trusts a job's id for a minute longer than this
TIMEOUT = 120
OFFSET_TOLERANCE = timedelta(seconds=1)  # the error of reading the cluster's clock over SSH


def poll(cycle: Cycle) -> None:
    now = timezone.now()
    files = None if cycle.is_control else cycle.memory.watchlist
    intervals = BACKGROUND_INTERVALS if files and files.is_all_background else 1
    recently = now - timedelta(seconds=intervals * cycle.cluster.poll_interval)
    if cycle.polled_at and cycle.polled_at > recently:
        return
    if (turn := cycle.next_poll_at) and now < turn <= now + _gap(cycle):
        return
    chosen = _most_overdue(list(cycle.jobs()))
    if chosen is None:
        return
    cycle.connect()  # first, so that without a connection nothing counts as asked
    if not _reserve_poll(cycle, *chosen, now):
        return
    question, jobs = chosen
    try:
        question(cycle, jobs, now)
        problem = ""
    except (SchedulerUnavailable, CommandInterrupted) as error:
        problem = problem_text(error)
    with cycle.write():
        # After a failure, which may have been a long hang, wait a whole interval from now.
        field = "polled_at" if problem else "answered_at"
        cycle.lease.update(poll_problem=problem, **{field: timezone.now()})


def problem_text(error: Exception) -> str:
    return masking.text(f"The scheduler does not answer: {error}").replace("\0", "")[:2000]


def _most_overdue(jobs: list[Job]) -> tuple[Question, list[Job]] | None:
    accepted = [job for job in jobs if job.phase == JobPhase.ACCEPTED and job.has_journal]
    attached = [job for job in jobs if job.tracking == Job.Tracking.SCHEDULER]
    questions: dict[Question, list[Job]] = {
        _ask_history: [job for job in accepted if job.state == JobState.GONE],
        _ask_by_name: [job for job in jobs if job.phase == JobPhase.UNKNOWN],
        _ask_status: [job for job in accepted if job.state != JobState.ENDED],
        attached_status.ask_history: [job for job in attached if job.state == JobState.GONE],
        attached_status.ask_status: [job for job in attached if job.state != JobState.ENDED],
    }

    def last_asked(choice: tuple[Question, list[Job]]) -> datetime:
        return min(getattr(job, _asked_field(choice[0])) or job.created_at for job in choice[1])

    choices = [
        (one, group) for one in questions for group in job_updates.by_scheduler(questions[one])
    ]
    return min(choices, key=last_asked, default=None)


def _asked_field(question: Question) -> str:
    is_history = question in (_ask_history, attached_status.ask_history)
    return "history_asked_at" if is_history else "asked_at"


def _gap(cycle: Cycle) -> timedelta:
    """Between any two polls of the cluster."""
    return timedelta(minutes=1) / cycle.cluster.max_polls_per_minute


def _reserve_poll(cycle: Cycle, question: Question, jobs: list[Job], now: datetime) -> bool:
    """Count this poll against the cluster's rate limit, or return False if that is reached.

    The jobs count as asked from now, so a question that fails does not go ahead of the others
    again.
    """
    gap = _gap(cycle)
    with cycle.write(), cycle.bookkeeping():
        set_back = Q(next_poll_at__gt=timezone.now() + gap + CLOCK_TOLERANCE)
        free = Cluster.objects.filter(Q(next_poll_at=None) | Q(next_poll_at__lte=now) | set_back)
        if not free.filter(pk=cycle.cluster.pk).update(next_poll_at=now + gap):
            return False
        cycle.lease.update(polled_at=now)
        Job.objects.filter(pk__in=[job.pk for job in jobs]).update(**{_asked_field(question): now})
        Usage.add(cycle.cluster, scheduler_calls=1)
    return True


def _run(cycle: Cycle, command: str) -> tuple[int, bytes, bytes]:
    result: Result = cycle.run(command, login=True, timeout=TIMEOUT)
    return result.exit_code, result.stdout, result.stderr


def _ask_status(cycle: Cycle, jobs: list[Job], now: datetime) -> None:
    ids, scheduler = [job.scheduler_id for job in jobs], jobs[0].scheduler
    code, stdout, stderr = _run(cycle, clocks.with_times(scheduler.status_command(ids), jobs))
    stdout, times = clocks.split_times(stdout, jobs)
    found: dict[str, JobStatus] = {}
    try:
        found = scheduler.parse_status(ids, code, stdout, stderr)
    finally:  # charge jobs by their heartbeats even if the scheduler does not answer
        with cycle.write():
            checked = [job for job in jobs if job.scheduler_id in found]
            for job in checked:
                status = found[job.scheduler_id]
                is_same_job = status.name in (None, job.name)  # else the id has been reused
                job_updates.record_status(
                    job, status if is_same_job else JobStatus(JobState.GONE), now
                )
            running = {job.pk for job in checked if job.state == JobState.RUNNING}
            with cycle.bookkeeping():
                _record_check(jobs, checked, running, times, now)
                _record_clock_offsets(cycle, jobs, running, times)
        cycle.has_changed |= any(map(_is_news_though_unchanged, jobs))


def _is_news_though_unchanged(job: Job) -> bool:
    """It may have been requeued, have survived a cancel, or have spent its experiment's budget."""
    is_requeued = job.seen_at is not None and job.state in (JobState.QUEUED, JobState.HELD)
    return is_requeued or job.cancel_wanted or job.experiment.spec.max_node_hours is not None


def _record_clock_offsets(
    cycle: Cycle, jobs: list[Job], running: set[int], times: clocks.ClusterTimes
) -> None:
    """Store how far the cluster's clock is from the portal's, so pages can time running runs."""
    if times.now is None:
        return
    cycle.lease.update(clock_offset=times.now - times.read_at)
    by_clock = defaultdict(list)  # the login node's, unless a job's heartbeat disagrees with it
    for job in jobs:
        own = times.alive_at(job, is_running=True) if job.pk in running else None
        by_clock[own or times.now].append(job.pk)
    for moment, ids in by_clock.items():
        offset = moment - times.read_at
        runs = Run.objects.filter(
            attempts__job__in=ids, attempts__is_open=True, state=RunState.RUNNING
        )
        near = (offset - OFFSET_TOLERANCE, offset + OFFSET_TOLERANCE)
        runs.exclude(clock_offset__range=near).update(clock_offset=offset)


def _record_check(
    jobs: list[Job],
    checked: list[Job],
    running: set[int],
    times: clocks.ClusterTimes,
    now: datetime,
) -> None:
    """Also add to each job's node-seconds, up to the time when it was last known to run."""
    alive, checked_ids = [], {job.pk for job in checked}
    alike = defaultdict(list)  # most jobs have the same changes, and so share a statement
    for job in jobs:
        changes = {"checked_at": now} if job.pk in checked_ids else {}
        moment, since, seconds = (
            times.alive_at(job, is_running=job.pk in running),
            job.counted_to,
            0.0,
        )
        if moment and (job.alive_at is None or moment > job.alive_at):
            job.alive_at = changes["alive_at"] = moment
            job.charge_if_later(moment)
            alive.append(job)
            if since and job.counted_to != since:
                changes["counted_to"], seconds = moment, (moment - since).total_seconds()
        if changes:
            alike[tuple(changes.items()), seconds].append(job.pk)
    for (fields, seconds), ids in alike.items():
        charged = F("node_seconds") + F("nodes") * seconds
        Job.objects.filter(pk__in=ids).update(**dict(fields), node_seconds=charged)
    # A job that still writes heartbeats is not lost, even if unlisted: restart its grace period.
    if unlisted := [j.pk for j in alive if j.state == JobState.GONE and not j.cancel_wanted]:
        Job.objects.filter(pk__in=unlisted).update(left_at=now)


def _ask_history(cycle: Cycle, jobs: list[Job], now: datetime) -> None:
    refs, scheduler = [job.ref for job in jobs], jobs[0].scheduler
    found = scheduler.parse_history(refs, *_run(cycle, scheduler.history_command(refs)))
    with cycle.write():
        for job in jobs:
            status = found.get(job.scheduler_id)
            if status and status.state == JobState.ENDED and status.name in (None, job.name):
                job_updates.record_status(job, status, now)


def _ask_by_name(cycle: Cycle, jobs: list[Job], now: datetime) -> None:
    refs, scheduler = [job.ref for job in jobs], jobs[0].scheduler
    found = scheduler.parse_find(refs, *_run(cycle, scheduler.find_command(refs)))
    with cycle.write():
        for job in jobs:
            if job.name in found:
                job_updates.accept(job, found[job.name], "Found by its name.")
            elif now - (job.sent_at or job.created_at) > cycle.grace:
                _resubmit(job)


def _resubmit(job: Job) -> None:
    """If the earlier try did create a job, whichever starts second exits as a duplicate."""
    job.move(JobPhase.UNSENT, sent_at=None, tries=job.tries + 1, unanswered=job.unanswered + 1)
    if job.unanswered >= MAX_UNANSWERED_TRIES:
        message = f"The scheduler did not take the job in {job.unanswered} tries. {job.comment}"
        job_updates.abandon(job, RunState.FAILED, Reason.REFUSED, message.strip())

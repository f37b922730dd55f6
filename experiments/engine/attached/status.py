"""Ask the scheduler about attached jobs, and record what it says."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from django.utils import timezone

from clusters.models import Usage
from clusters.schedulers import Cause, JobState, JobStatus, listings
from clusters.schedulers.listings import ListedJob, Listing
from experiments.engine import clocks, job_updates, timing
from experiments.engine.attached import seen_jobs
from experiments.engine.lease import Cycle
from experiments.models import Attempt, Event, EventKind, Job
from experiments.models.states import Reason, RunState

TIMEOUT = 120
_CLOCK_SKEW = timedelta(minutes=10)  # between the login node and the scheduler
_WAITING = (JobState.QUEUED, JobState.HELD)


def listing_of(job: Job) -> Listing:
    return listings.BY_SCHEDULER[job.scheduler.name].routed(job.experiment.site["directives"])


def ask_status(cycle: Cycle, jobs: list[Job], now: datetime) -> None:
    listing = listing_of(jobs[0])
    result = cycle.run(clocks.with_times(listing.jobs_command(), []), login=True, timeout=TIMEOUT)
    stdout, times = clocks.split_times(result.stdout, [])
    listed = listing.parse_jobs(result.exit_code, stdout, result.stderr)
    cluster_now = times.now or now
    with cycle.write():
        cycle.lease.update(clock_offset=cluster_now - times.read_at)
        record(list(cycle.jobs().filter(pk__in=[job.pk for job in jobs])), listed, cluster_now)
        seen_jobs.record(cycle.account, listed, cluster_now)


def ask_history(cycle: Cycle, jobs: list[Job], now: datetime) -> None:
    listing = listing_of(jobs[0])
    since = min(job.submitted_at or job.created_at for job in jobs) - _CLOCK_SKEW
    result = cycle.run(listing.history_command(since), login=True, timeout=TIMEOUT)
    history = listing.parse_history(result.exit_code, result.stdout, result.stderr)
    ended = [it for it in history if it.status.state is JobState.ENDED]
    by_id = index(ended)
    with cycle.write():
        for job in cycle.jobs().filter(pk__in=[job.pk for job in jobs]):
            if found := find(job, by_id):
                _update(job, found)
        seen_jobs.record(cycle.account, ended)


def cancel(cycle: Cycle, jobs: list[Job]) -> None:
    """Ids get recycled, so look once more, and end only the jobs that are still these."""
    ask_status(cycle, jobs, timezone.now())
    asked = cycle.jobs().filter(pk__in=[job.pk for job in jobs])
    live = [job for job in asked if not job.has_left]
    if live:
        command = listing_of(live[0]).cancel_command([job.scheduler_id for job in live])
        cycle.run(command, login=True, timeout=TIMEOUT)
    with cycle.write():
        asked.filter(pk__in=[job.pk for job in live]).update(cancel_sent_at=timezone.now())
        for job in live:
            Event.record(job, EventKind.CANCEL, f"Asked the scheduler to end job {job}.")
        Usage.add(cycle.cluster, scheduler_calls=1 + bool(live))


def index(listed: Iterable[ListedJob]) -> dict[tuple[str, int | None], list[ListedJob]]:
    """By number and task, since PBS writes an id with more or less of its server's name."""
    by_id = defaultdict(list)
    for one in listed:
        by_id[one.number, one.task].append(one)
    return dict(by_id)


def is_same(job: Job, listed: ListedJob) -> bool:
    """For two with one id. Slurm counts a requeue as a new submission."""
    if listed.submitted_at == job.submitted_at:
        return True
    is_requeued = listed.restarts >= max(job.restarts, 1) and not job.ended_at
    return is_requeued and listed.name == job.name


def find(job: Job, by_id: dict[tuple[str, int | None], list[ListedJob]]) -> ListedJob | None:
    number, task = listings.split_id(job.scheduler_id)
    found = by_id.get((number, task), [])
    if not found and not job.started_at:  # Slurm keeps one record for a cancelled array's rest
        whole = by_id.get((number, None), [])
        found = [it for it in whole if it.status.cause is Cause.CANCELLED and not it.started_at]
    return next((it for it in reversed(found) if is_same(job, it)), None)


def record(jobs: Sequence[Job], listed: Iterable[ListedJob], cluster_now: datetime) -> None:
    """Apply a whole listing. The caller holds the account's lock."""
    by_id, running = index(listed), []
    for job in jobs:
        _update(job, find(job, by_id) or ListedJob("", "", JobStatus(JobState.GONE)))
        if job.state == JobState.RUNNING:
            job.charge_if_later(cluster_now)
            running.append(job)
    Job.objects.bulk_update(running, ["counted_to", "node_seconds"], batch_size=500)
    rows = Job.objects.filter(pk__in=[job.pk for job in jobs])
    rows.update(checked_at=timezone.now(), alive_at=cluster_now)


def start(attempt: Attempt, moment: datetime, hosts: Sequence[str]) -> None:
    """A requeued job goes on in the same attempt, since it writes to the same files."""
    job = attempt.job
    job.started_at = job.counted_to = attempt.started_at = moment
    job.seen_at = attempt.seen_at = attempt.scan_at = timezone.now()
    attempt.hosts, attempt.cut_off_at = list(hosts), None
    job.save(update_fields=["started_at", "counted_to", "seen_at"])
    attempt.save(update_fields=["started_at", "seen_at", "scan_at", "hosts", "cut_off_at"])
    timing.record_start(attempt)
    where = ", ".join(hosts[:4]) + (" and more" if len(hosts) > 4 else "")
    attempt.run.move(RunState.RUNNING, "", f"Started on {where}." if where else "")


def _update(job: Job, listed: ListedJob) -> None:
    if listed.submitted_at:
        _update_details(job, listed)
    status, was_running = listed.status, job.state not in ("", *_WAITING)
    started_at = listed.started_at
    if status.exit_code is not None:  # so it ran, even if the scheduler does not say when
        started_at = started_at or job.started_at or listed.ended_at or job.submitted_at
    has_started = _is_new_start(job, started_at)
    if not has_started and status.state == job.state:
        job_updates.record_status(job, status, timezone.now())
        return
    attempt = job.attempts.filter(is_open=True).select_related("run").first()
    if attempt and started_at and has_started:
        start(attempt, started_at, status.hosts)
    job_updates.record_status(job, status, timezone.now())
    if attempt and attempt.started_at and status.state in _WAITING and was_running:
        _requeue(attempt)
    if attempt and status.state is JobState.ENDED:
        _end(attempt, listed.ended_at or job.counted_to)


def _is_new_start(job: Job, moment: datetime | None) -> bool:
    """A listing and the accounting may date one start a second apart."""
    known_until = job.counted_to or job.started_at
    return moment is not None and (known_until is None or moment > known_until)


def _update_details(job: Job, listed: ListedJob) -> None:
    changes: dict[str, object] = {"submitted_at": listed.submitted_at, "restarts": listed.restarts}
    if listed.log_paths:
        changes["log_paths"] = list(listed.log_paths)
    if listed.status.state is JobState.RUNNING:
        changes["nodes"] = listed.nodes
    if changed := [name for name, value in changes.items() if getattr(job, name) != value]:
        for name in changed:
            setattr(job, name, changes[name])
        job.save(update_fields=changed)


def _requeue(attempt: Attempt) -> None:
    job = attempt.job
    Event.record(job, EventKind.REQUEUED, job.comment)
    timing.record_cut_off(attempt)
    job.counted_to = None
    job.save(update_fields=["counted_to"])
    attempt.run.move(RunState.QUEUED, Reason.REQUEUED, "The scheduler requeued the job.")


def _end(attempt: Attempt, moment: datetime | None) -> None:
    job = attempt.job
    if moment and job.counted_to:
        job.ended_at = attempt.ended_at = moment
        job.charge_until(moment)
        job.save(update_fields=["ended_at", "counted_to", "node_seconds"])
    attempt.exit_code = job.exit_code
    attempt.save(update_fields=["ended_at", "exit_code"])
    timing.update_time_spent(attempt.run)

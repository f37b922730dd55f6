"""Remember when and where the user's other jobs ran, for as long as a job is attached."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta

from django.db.models import Min, QuerySet

from clusters.models import Account
from clusters.schedulers.listings import ListedJob
from experiments.models import Job, SeenJob
from experiments.models.states import JobPhase

_SAME_START = timedelta(seconds=5)  # as a listing and the accounting date it


def record(
    account: Account, listed: Iterable[ListedJob], cluster_now: datetime | None = None
) -> None:
    """With `cluster_now`, these are all of the live jobs, so any other has ended."""
    attached = _attached(account)
    earliest = attached.aggregate(at=Min("submitted_at"), run=Min("attempts__run__started_at"))
    since = min(filter(None, earliest.values()), default=None)
    if since is None:
        return
    rows = SeenJob.objects.filter(account=account)
    rows.filter(ended_at__lt=since).delete()
    known: dict[str, list[SeenJob]] = defaultdict(list)
    for row in rows:
        known[row.scheduler_id].append(row)
    # The user may have said where an attached job's files are.
    places = {(job.scheduler_id, job.submitted_at): job for job in attached}
    live, new = set(), []
    for one in listed:
        if not one.started_at or Job.token_in(one.name) or (one.ended_at or since) < since:
            continue
        same = (it for it in known[one.id] if abs(it.started_at - one.started_at) <= _SAME_START)
        row = next(same, None) or _new_row(account, one)
        job, before = places.get((one.id, one.submitted_at)), _changing(row)
        row.ended_at = one.ended_at
        row.directory = job.work_directory if job else row.directory or one.directory
        row.log_paths = list(job.log_paths if job else one.log_paths or row.log_paths)
        live.add(row.pk)
        if not row.pk:
            new.append(row)
        elif before != _changing(row):
            row.save()
    SeenJob.objects.bulk_create(new, batch_size=500)
    if cluster_now:
        unlisted = [row for its in known.values() for row in its if row.pk not in live]
        gone = [row.pk for row in unlisted if not row.ended_at]
        rows.filter(pk__in=gone).update(ended_at=cluster_now)


def record_by_log(
    job: Job, starts: Mapping[str, datetime], seen: Iterable[SeenJob]
) -> list[SeenJob]:
    """A job that left the queue unseen may have run, if no known job explains its changed log.

    That is too unsure to give it curves, but other jobs must not get its files. `starts` is by log.
    """
    explained = {path for it in seen for path in it.log_paths}
    started_at = next((at for path, at in starts.items() if path not in explained), None)
    if started_at is None:
        return []
    row = SeenJob.objects.create(
        account_id=job.experiment.account_id,
        scheduler_id=job.scheduler_id,
        name=job.name,
        directory=job.work_directory,
        log_paths=job.log_paths,
        started_at=started_at,
        ended_at=job.alive_at or job.left_at,
    )
    return [row]


def _changing(row: SeenJob) -> tuple[object, ...]:
    return row.ended_at, row.directory, row.log_paths


def _attached(account: Account) -> QuerySet[Job]:
    jobs = Job.objects.filter(experiment__account=account, tracking=Job.Tracking.SCHEDULER)
    return jobs.exclude(phase=JobPhase.CLOSED).defer("script", "answer")


def _new_row(account: Account, listed: ListedJob) -> SeenJob:
    assert listed.started_at
    return SeenJob(
        account=account,
        scheduler_id=listed.id,
        name=listed.name,
        task_number=listed.task_number,
        hosts=list(listed.status.hosts),
        started_at=listed.started_at,
    )

"""The files of an account that are still being read. There are thousands, and few have grown."""

import posixpath
from collections.abc import Collection
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db.models import BooleanField, ExpressionWrapper, Q, QuerySet

from clusters.schedulers import JobState
from experiments.engine.ingest.file_stats import Export
from experiments.engine.lease import EARLY, Cycle
from experiments.jobscript import layout
from experiments.models import Attempt, Job, Stream
from experiments.readers.kinds import KINDS

QUIET_AFTER = 60  # file intervals without growth; from then on, it is checked every few cycles
QUIET_EVERY = 6

_ENDING = Q(attempt__end_seen_at__isnull=False)
_LEFT = Q(job__state__in=(JobState.ENDED, JobState.GONE))
_AWAITED = Q(kind=Stream.Kind.JOURNAL) & ~Q(job__state__in=(JobState.QUEUED, JobState.HELD))


class WatchedFile(NamedTuple):
    id: int  # of its stream
    path: str
    seen: int
    is_checked: bool
    is_read_anyway: bool  # whatever size it seems to have
    kept_link: str  # of a metrics file whose attempt has ended
    shared_path: str  # of one in a folder of `metrics.paths`
    export: Export | None  # of a database, whose `path` is the export's


def files(cycle: Cycle, now: datetime) -> list[WatchedFile]:
    lately = now - timedelta(seconds=QUIET_AFTER * cycle.cluster.file_interval)
    active = Q(grew_at__gt=lately) | Q(grew_at=None, found_at__gt=lately)
    active |= _AWAITED | _ENDING | _LEFT | Q(job__ended_at__isnull=False)
    # NFS may give an old size for a minute, but opening a file shows it as it is.
    anyway = _ENDING | (Q(attempt=None) & _LEFT)
    if is_round := cycle.epoch % QUIET_EVERY == 0:
        anyway |= Q(kind=Stream.Kind.TIMELINE)
    rows = Stream.objects.filter(job__in=_sent(cycle), is_done=False).values_list(
        *("id", "kind", "path", "seen", "job__experiment__directory", "job__token"),
        *("attempt__run__number", "attempt__number", "attempt", "attempt__started_at"),
        *("job__tracking", "job__work_directory"),
        *(ExpressionWrapper(condition, BooleanField()) for condition in (active, anyway)),
    )
    watched = []
    for (
        pk,
        kind,
        path,
        seen,
        root,
        token,
        run,
        attempt,
        attempt_id,
        started_at,
        tracking,
        work_directory,
        is_active,
        is_read,
    ) in rows:
        is_own = tracking == Job.Tracking.JOURNAL
        if not is_own:
            directory = work_directory
        elif attempt is None:
            directory = layout.job_directory(root, token)
        else:
            directory = layout.attempt_directory(root, run, attempt)
        job, file_kind = layout.job_directory(root, token), KINDS.get(kind)
        is_shared = is_own and path.startswith("/") and not path.startswith(f"{root}/{run}/")
        shared_path, link, export = path if is_shared else "", "", None
        name, path = path, posixpath.join(directory, path)
        if file_kind and file_kind.exporter:
            if tracking == Job.Tracking.NONE:  # the import has put its rows into the file store
                continue
            target, since = (
                layout.export_file(job, attempt_id, path),
                (started_at or now).timestamp(),
            )
            copy = layout.kept_copy(root, run, attempt, name)
            export = Export(file_kind.exporter, since, path, target, bool(is_read), copy)
            path = target
        elif file_kind and file_kind.is_kept_by_link and is_read and is_own:
            link = layout.kept_link(job, path)
        is_checked = is_round or bool(is_active)
        watched.append(
            WatchedFile(pk, path, seen, is_checked, bool(is_read), link, shared_path, export)
        )
    return watched


def due_for_scan(
    cycle: Cycle, now: datetime, tracking: Job.Tracking = Job.Tracking.JOURNAL
) -> list[Attempt]:
    """Those whose directories are due to be searched for new files."""
    due = Attempt.objects.filter(job__in=_sent(cycle), scan_at__lte=now + EARLY)
    attempts = list(due.filter(job__tracking=tracking).select_related("run"))
    _attach_jobs(attempts)
    return attempts


def streams(ids: Collection[int]) -> list[Stream]:
    """Those of one attempt or job share its instance."""
    found = sorted(Stream.objects.in_bulk(ids).values(), key=lambda stream: stream.pk)
    wanted = {stream.attempt_id for stream in found if stream.attempt_id}
    attempts = Attempt.objects.select_related("run").in_bulk(wanted)
    for stream in found:
        stream.attempt = attempts[stream.attempt_id] if stream.attempt_id else None
    _attach_jobs([*found, *attempts.values()])
    return found


def _sent(cycle: Cycle) -> QuerySet[Job]:
    return cycle.jobs().exclude(sent_at=None, unanswered=0)


def _attach_jobs(rows: Collection[Attempt | Stream]) -> None:
    ids = {row.job_id for row in rows}
    jobs = Job.objects.defer("script").prefetch_related("experiment").in_bulk(ids)
    for row in rows:
        row.job = jobs[row.job_id]

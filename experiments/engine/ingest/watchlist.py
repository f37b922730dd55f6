"""The files of an account that are still being read, and when each is looked at.

There are thousands, and few have grown, so the list is kept from one cycle to the next.
"""

import math
import posixpath
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from django.db.models import BooleanField, Exists, ExpressionWrapper, OuterRef, Q, QuerySet

from clusters.models import Account
from clusters.schedulers import JobState
from experiments.engine.ingest import shared_folders
from experiments.engine.ingest.discovery import FoundFile
from experiments.engine.ingest.file_stats import Export
from experiments.engine.lease import EARLY, Cycle
from experiments.jobscript import layout
from experiments.models import Attempt, Experiment, Job, Stream, changed_columns
from experiments.readers.kinds import KINDS, Writing

QUIET_AFTER = 60  # file intervals without growth; from then on, it is checked every few cycles
QUIET_EVERY = 6
LONGEST_SCAN_PAUSE = 60
BACKGROUND_AFTER = timedelta(minutes=30)  # of an attempt that nothing needs promptly
BACKGROUND_EVERY = 24  # file intervals, within the next limit
LONGEST_BACKGROUND_PAUSE = 120
LONGEST_DELAY = timedelta(minutes=8)  # on top of that pause, while the worker is busy

_ENDING = Q(attempt__end_seen_at__isnull=False)
_LEFT = Q(job__state__in=(JobState.ENDED, JobState.GONE))
_OVER = _LEFT | Q(job__ended_at__isnull=False)
_AWAITED = Q(kind=Stream.Kind.JOURNAL) & ~Q(job__state__in=(JobState.QUEUED, JobState.HELD))
_OVERWRITTEN = [kind.name for kind in KINDS.values() if kind.writing is not Writing.APPENDED]
# Files whose points may soon be gone: those of a kind that is overwritten, or that have been
_SHORT_LIVED = Q(kind__in=_OVERWRITTEN) | Q(rewritten__isnull=False)
_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2  # its multiples spread evenly, however many there are


@dataclass(slots=True)
class WatchedFile:
    id: int  # of its stream
    attempt_id: int | None
    path: str
    seen: int
    grew_at: datetime
    is_awaited: bool  # it is checked in every cycle, however long it has been quiet
    is_read_anyway: bool  # whatever size it seems to have
    is_replaced: bool  # and so may change and keep its size
    kept_link: str = ""  # of a metrics file whose attempt has ended
    shared_path: str = ""  # of one in a folder of `metrics.paths`
    export: Export | None = None  # of a database, whose `path` is the export's


@dataclass(slots=True)
class WatchedAttempt:
    id: int
    directory: str
    seen_at: datetime
    scan_at: datetime | None
    has_ended: bool
    is_background: bool  # its files are looked at only when its directory is scanned
    unsaved_scan: datetime | None = None
    passed_over: dict[str, FoundFile] = field(default_factory=dict)  # by the last scan

    def is_pressing(self, now: datetime) -> bool:
        """Whether its scan, which is due, cannot wait for a worker that is busy."""
        return not self.is_background or now - (self.scan_at or now) > LONGEST_DELAY


class Watchlist:
    def __init__(self, cycle: Cycle) -> None:
        jobs, now = _sent(cycle), cycle.started_at
        experiments = Experiment.objects.filter(pk__in=jobs.values("experiment")).in_bulk()
        self.attempts = _attempts(jobs, experiments, now)
        self.files = {file.id: file for file in _files(jobs, experiments, now)}
        self.stopping_early = {pk for pk, it in experiments.items() if _stops_early(it)}
        # Then the journals say all that is urgent, and the scheduler is asked less often.
        self.is_all_background = (
            bool(self.attempts)
            and all(it.is_background for it in self.attempts)
            and all(it.spec.max_node_hours is None for it in experiments.values())
            and not jobs.exclude(state=JobState.RUNNING, tracking=Job.Tracking.JOURNAL).exists()
        )
        has_folders = any(it.spec.metrics.paths for it in experiments.values())
        self.with_unknown_folders = shared_folders.unrecorded(cycle) if has_folders else []

    def due_for_scan(self, now: datetime) -> list[WatchedAttempt]:
        return [it for it in self.attempts if it.scan_at and it.scan_at <= now + EARLY]

    def due_for_check(
        self, cycle: Cycle, scanned: Collection[WatchedAttempt], now: datetime
    ) -> list[WatchedFile]:
        lately = now - timedelta(seconds=QUIET_AFTER * cycle.cluster.file_interval)
        background = {it.id for it in self.attempts if it.is_background}
        scanned_ids, unread, everything = (
            {it.id for it in scanned},
            cycle.memory.unread,
            is_round(cycle),
        )
        return [
            it
            for it in self.files.values()
            if (
                it.attempt_id in scanned_ids or it.id in unread
                if it.attempt_id in background
                else everything or it.is_awaited or it.grew_at > lately
            )
        ]

    def refresh(self, ids: Collection[int]) -> None:
        """Take over what was saved of these streams."""
        rows = Stream.objects.filter(pk__in=ids, is_done=False).values_list("id", "seen", "grew_at")
        for pk, seen, grew_at in rows:
            file = self.files[pk]
            file.seen, file.grew_at = seen, grew_at or file.grew_at
        for pk in set(ids) - {pk for pk, *_ in rows}:
            del self.files[pk]

    def save_scans(self) -> None:
        """The caller is inside `cycle.write()`."""
        groups = defaultdict(list)
        for it in self.attempts:
            if it.unsaved_scan:
                groups[it.unsaved_scan, it.scan_at, it.has_ended].append(it.id)
                it.unsaved_scan = None
        for (scanned_at, scan_at, has_ended), ids in groups.items():
            # One that has ended since that scan needs another.
            rows = Attempt.objects.filter(pk__in=ids, end_seen_at__isnull=not has_ended)
            rows.update(scanned_at=scanned_at, scan_at=scan_at)


def is_round(cycle: Cycle) -> bool:
    """Whether this cycle also checks the quiet files."""
    return (cycle.epoch + cycle.account.pk) % QUIET_EVERY == 0


def next_scan(account: Account, attempt: WatchedAttempt, now: datetime) -> datetime | None:
    """An attempt is scanned less often the longer it has run."""
    if attempt.has_ended:
        return None
    pause = min(int((now - attempt.seen_at).total_seconds() / 20), LONGEST_SCAN_PAUSE)
    if attempt.is_background:
        pause = min(BACKGROUND_EVERY * account.cluster.file_interval, LONGEST_BACKGROUND_PAUSE)
    elif pause < LONGEST_SCAN_PAUSE:
        return now + timedelta(seconds=pause)
    # An account's attempts come due together, so they share statements, and accounts take turns.
    now += EARLY
    phase = account.pk * _GOLDEN_RATIO * pause
    return now + timedelta(seconds=pause - (now.timestamp() + phase) % pause)


def _stops_early(experiment: Experiment) -> bool:
    return bool(experiment.spec.search and experiment.spec.search.early_stopping)


def _is_needed_promptly(experiment: Experiment, now: datetime) -> bool:
    """Somebody watches it, a rule may stop its runs, or another run may overwrite its files."""
    metrics = experiment.spec.metrics
    is_watched = experiment.watched_until is not None and experiment.watched_until > now
    has_rule = _stops_early(experiment) or metrics.stop_on_nan or metrics.stop_on_idle_gpu
    return bool(is_watched or has_rule or metrics.paths)


def _attempts(
    jobs: QuerySet[Job], experiments: Mapping[int, Experiment], now: datetime
) -> list[WatchedAttempt]:
    """Those of submitted jobs that have a scan to come."""
    prompt = {pk for pk, it in experiments.items() if _is_needed_promptly(it, now)}
    is_short_lived = Exists(Stream.objects.filter(_SHORT_LIVED, attempt=OuterRef("pk")))
    rows = Attempt.objects.filter(
        job__in=jobs,
        job__experiment__in=experiments,
        job__tracking=Job.Tracking.JOURNAL,
        scan_at__isnull=False,
    ).values_list(
        *("id", "job__experiment", "run__number", "number", "seen_at", "scan_at", "end_seen_at"),
        ExpressionWrapper(_OVER | is_short_lived, BooleanField()),
    )
    attempts = []
    for pk, experiment, run, number, seen_at, scan_at, end_seen_at, is_urgent in rows:
        directory = layout.attempt_directory(experiments[experiment].directory, run, number)
        seen_at, has_ended = seen_at or now, end_seen_at is not None
        is_new = now - seen_at < BACKGROUND_AFTER
        is_prompt = experiment in prompt or has_ended or is_urgent or is_new
        attempts.append(WatchedAttempt(pk, directory, seen_at, scan_at, has_ended, not is_prompt))
    return attempts


def _files(
    jobs: QuerySet[Job], experiments: Mapping[int, Experiment], now: datetime
) -> list[WatchedFile]:
    streams = Stream.objects.filter(job__in=jobs, job__experiment__in=experiments, is_done=False)
    rows = streams.annotate(
        is_awaited=ExpressionWrapper(_AWAITED | _ENDING | _OVER, BooleanField()),
        # NFS may give an old size for a minute, but opening a file shows it as it is.
        is_read_anyway=ExpressionWrapper(_ENDING | (Q(attempt=None) & _LEFT), BooleanField()),
    ).values(
        *("id", "kind", "path", "seen", "grew_at", "found_at", "is_awaited", "is_read_anyway"),
        *("attempt", "attempt__run__number", "attempt__number", "attempt__started_at"),
        *("job__experiment", "job__token", "job__tracking", "job__work_directory"),
    )
    files = (_file(row, experiments[row["job__experiment"]].directory, now) for row in rows)
    return [file for file in files if file]


def _file(row: Mapping[str, Any], root: str, now: datetime) -> WatchedFile | None:
    name, run, attempt = row["path"], row["attempt__run__number"], row["attempt__number"]
    is_own, is_read = row["job__tracking"] == Job.Tracking.JOURNAL, bool(row["is_read_anyway"])
    directory = job = layout.job_directory(root, row["job__token"])
    if not is_own:
        directory = row["job__work_directory"]
    elif attempt is not None:
        directory = layout.attempt_directory(root, run, attempt)
    path, kind = posixpath.join(directory, name), KINDS.get(row["kind"])
    file = WatchedFile(
        row["id"],
        row["attempt"],
        path,
        row["seen"],
        grew_at=row["grew_at"] or row["found_at"],
        is_awaited=bool(row["is_awaited"]),
        is_read_anyway=is_read,
        is_replaced=row["kind"] == Stream.Kind.TIMELINE,
    )
    if is_own and name.startswith("/") and not name.startswith(f"{root}/{run}/"):
        file.shared_path = name
    if kind and kind.exporter:
        if row["job__tracking"] == Job.Tracking.NONE:  # the import has stored its rows
            return None
        file.path = layout.export_file(job, row["attempt"], path)
        since = (row["attempt__started_at"] or now).timestamp()
        copy = layout.kept_copy(root, run, attempt, name)
        file.export = Export(kind.exporter, since, path, file.path, is_read, copy)
    elif kind and kind.is_kept_by_link and is_read and is_own:
        file.kept_link = layout.kept_link(job, path)
    return file


def due_for_scan(cycle: Cycle, now: datetime, tracking: Job.Tracking) -> list[Attempt]:
    """Those of attached or imported jobs whose directories are due to be searched."""
    due = Attempt.objects.filter(job__in=_sent(cycle), scan_at__lte=now + EARLY)
    return attempts(due.filter(job__tracking=tracking))


def attempts(rows: QuerySet[Attempt]) -> list[Attempt]:
    """With their runs, jobs and experiments."""
    found = list(rows.select_related("run"))
    _attach_jobs(found)
    return found


def streams(ids: Collection[int]) -> list[Stream]:
    """Those of one attempt or job share its instance."""
    found = changed_columns.tracked(Stream.objects.in_bulk(ids).values())
    found.sort(key=lambda stream: stream.pk)
    wanted = {stream.attempt_id for stream in found if stream.attempt_id}
    by_id = Attempt.objects.select_related("run").in_bulk(wanted)
    for stream in found:
        stream.attempt = by_id[stream.attempt_id] if stream.attempt_id else None
    _attach_jobs([*found, *by_id.values()])
    return found


def _sent(cycle: Cycle) -> QuerySet[Job]:
    return cycle.jobs().exclude(sent_at=None, unanswered=0)


def _attach_jobs(rows: Collection[Attempt | Stream]) -> None:
    ids = {row.job_id for row in rows}
    jobs = Job.objects.defer("script").prefetch_related("experiment").in_bulk(ids)
    for row in rows:
        row.job = jobs[row.job_id]

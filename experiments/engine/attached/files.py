"""Find the logs and metrics files of attached jobs, and leave out what others have written."""

import math
import posixpath
import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta

from django.db.models import Q
from django.utils import timezone

from clusters.schedulers.listings import LogWriting, split_id
from clusters.shell import join
from experiments.engine.attached import earlier_files, ownership, seen_jobs, status
from experiments.engine.attached.attribution import Writer
from experiments.engine.attached.ownership import Ownership
from experiments.engine.ingest import discovery, outside_files, watchlist
from experiments.engine.ingest.discovery import FoundFile
from experiments.engine.ingest.outside_files import Found, ListedFolder, OutsideFile
from experiments.engine.lease import Cycle
from experiments.files import logs
from experiments.models import Attempt, Job, Run, SeenJob, Series, Stream
from experiments.readers import kinds
from experiments.readers.kinds import KINDS, Writing

LONGEST_PAUSE = 60
LOG_WAIT = timedelta(seconds=60)  # NFS may show a new file this late
WHOLE_FILE = 2**62  # as `Stream.earlier_bytes`: none of it gives curves

SHARED = (
    "Other jobs ran in the same directory, so files that could be theirs are not read. Put the "
    "job's id in the path, or attach it with the directory that is its own."
)
SHARED_LOG = "Other jobs write to the same log, so it gives no curves."
OLDER_LOG = "Its log is older than the job, so what it held when first seen gives no curves."
OLDER_FILE = (
    "{} is older than the job, and may hold an earlier run's rows, so it is not read. Attach such "
    "a job while it is still queued, or write to a new file."
)
TOO_LARGE = (
    "Its directory is too large to search in full. Attach it with the directory that has its files."
)
NO_LOG = "Its log was not found."
_PASSING = (SHARED, SHARED_LOG, TOO_LARGE, NO_LOG)  # each scan decides these anew

_APPENDS = re.compile(r"^#SBATCH.*--open-mode[= ]append", re.MULTILINE)


def scan(cycle: Cycle) -> None:
    now = timezone.now()
    attempts = watchlist.due_for_scan(cycle, now, Job.Tracking.SCHEDULER)
    if not attempts:
        return
    seen = list(SeenJob.objects.filter(account=cycle.account))
    found = _search(cycle, attempts, seen)
    with cycle.write():
        attempts = _still_there(attempts)
        for attempt in (it for it in attempts if it.is_open and not it.started_at):
            _start_by_log(attempt, found.named)
            if attempt.job.has_left and not attempt.started_at:
                starts = _starts_in_logs(attempt.job, found.named)
                seen += seen_jobs.record_by_log(attempt.job, starts, seen)
    if not attempts:
        return
    result = ownership.work_out(attempts, seen, found)
    earlier = earlier_files.unchanged_sizes(cycle, attempts, result.own, result.writers, found)
    with cycle.write():
        for attempt in _still_there(attempts):
            with cycle.isolate_errors(attempt):
                if attempt.pk in result.own:
                    _follow(attempt, result, earlier[attempt.pk])
                _schedule(cycle, attempt, found, now)
    _make_room_for_exports(cycle, attempts)


def _still_there(attempts: Sequence[Attempt]) -> list[Attempt]:
    """An attached experiment can be deleted at any time."""
    ids = set(
        Attempt.objects.filter(pk__in=[it.pk for it in attempts]).values_list("pk", flat=True)
    )
    return [it for it in attempts if it.pk in ids]


def _search(cycle: Cycle, attempts: Sequence[Attempt], seen: Sequence[SeenJob]) -> Found:
    since: dict[str, float] = {}
    for attempt in (it for it in attempts if it.directory):
        job = attempt.job
        # An array's earlier tasks show how its files are named.
        is_task = job.experiment.spec.plan_parameters
        starts = [attempt.run.started_at, job.submitted_at if is_task else None]
        start = min(filter(None, starts), default=job.submitted_at or job.created_at)
        since[job.work_directory] = min(since.get(job.work_directory, math.inf), start.timestamp())
    paths = {path for it in attempts for path in it.job.log_paths}
    paths.update(path for it in seen if it.directory in since for path in it.log_paths)
    starts_before = {directory: time - 1 for directory, time in since.items()}
    return outside_files.search(cycle, starts_before, globs=ownership.LOG_GLOBS, named=paths)


def _starts_in_logs(job: Job, named: Mapping[str, OutsideFile]) -> dict[str, datetime]:
    """By each log that has changed since the job's submission, the start that it would mean.

    Rounded down, as by a scheduler, so that the log cannot seem older than the job.
    """
    submitted = (job.submitted_at or job.created_at).timestamp()
    return {
        path: datetime.fromtimestamp(int(max(log.born or 0, submitted)), UTC)
        for path in job.log_paths
        if (log := named.get(path)) and log.changed >= submitted and not job.cause
    }


def _start_by_log(attempt: Attempt, named: Mapping[str, OutsideFile]) -> None:
    """A job can start and leave between two polls. Without accounting, only its log shows that."""
    job = attempt.job
    for path, moment in _starts_in_logs(job, named).items():
        if _names_job(path, job):
            status.start(attempt, moment, ())
            job.charge_if_later(datetime.fromtimestamp(named[path].changed, UTC))
            job.save(update_fields=["counted_to", "node_seconds"])
            return


def _names_job(path: str, job: Job) -> bool:
    numbers = {int(it) for it in re.findall(r"\d{1,18}", path.removeprefix(job.work_directory))}
    return {int(it) for it in split_id(job.scheduler_id) if it is not None} <= numbers


def _follow(attempt: Attempt, result: Ownership, earlier: Mapping[str, int]) -> None:
    """`earlier` has the bytes that files are known to have held before the job."""
    streams = list(attempt.streams.defer("reader_state", "tail", "settings"))
    warnings = _follow_logs(attempt, result, earlier, streams)
    if folder := result.found.folders.get(attempt.directory):
        warnings += _follow_metrics(attempt, result, earlier, streams, folder)
    run = attempt.run
    run.refresh_from_db(fields=["warnings"])
    if stale := set(_PASSING) & set(run.warnings) - set(warnings):
        run.warnings = [it for it in run.warnings if it not in stale]
        run.save(update_fields=["warnings"])
    run.warn(warnings)


def _follow_logs(
    attempt: Attempt, result: Ownership, earlier: Mapping[str, int], streams: Sequence[Stream]
) -> list[str]:
    job, me, warnings = attempt.job, result.own[attempt.pk], []
    known = {it.path: it for it in streams if it.kind == Stream.Kind.LOG}
    writing = status.listing_of(job).log_writing
    for path in job.log_paths:
        log = result.found.named.get(path)
        if log is None or log.changed < me.start:
            continue
        if path not in known:
            origin = logs.STDERR if known else ""
            is_older = log.born < me.start if log.born else not _names_job(path, job)
            fields = {}
            if is_older and path in earlier:
                fields = {"offset": earlier[path], "seen": earlier[path]}
            elif is_older and (writing is LogWriting.APPENDED or _APPENDS.search(job.script)):
                fields = {"earlier_bytes": log.size}
                warnings += [OLDER_LOG] * bool(log.size)
            known[path] = outside_files.add_log(attempt, path, origin=origin, **fields)
        is_late = writing is not LogWriting.COPIED and log.changed > me.end + ownership.LOG_MARGIN
        if is_late or any(
            it is not me and path in it.log_paths and it.start <= log.changed and it.end > me.start
            for it in result.writers
        ):
            warnings.append(SHARED_LOG)
            if known[path].earlier_bytes != WHOLE_FILE:
                Stream.objects.filter(pk=known[path].pk).update(earlier_bytes=WHOLE_FILE)
                attempt.run.series.filter(kind=Series.Kind.PRINTED).delete()
                Run.objects.filter(pk=attempt.run_id).update(printed_result="")
    if attempt.end_seen_at and not known:
        warnings.append(NO_LOG)
    times = [result.found.named[path].changed for path in known if path in result.found.named]
    if attempt.end_seen_at and len(times) > 1:
        went_on = times[0] - times[-1] > max(times[-1] - me.start, 1)
        Job.objects.filter(pk=job.pk).update(went_on_printing=went_on)
    return warnings


def _follow_metrics(
    attempt: Attempt,
    result: Ownership,
    earlier: Mapping[str, int],
    streams: Sequence[Stream],
    folder: ListedFolder,
) -> list[str]:
    me, owners = result.own[attempt.pk], result.owners[attempt.directory]
    warnings = [TOO_LARGE] * folder.is_cut
    followed = {it.path: it for it in streams if it.kind != Stream.Kind.LOG}
    # A job that began after the last poll is not known yet, and so neither are its files.
    known_until = (attempt.job.alive_at or attempt.job.created_at).timestamp()
    files, lost = {}, []
    for path, writers in owners.items():
        name, file = path.removeprefix(f"{attempt.directory}/"), folder.files[path]
        if writers == {me} and (file.born or 0) <= known_until:
            if name in followed or path in earlier or not _may_hold_earlier(path, me, folder):
                files[name] = FoundFile(file.size, earlier.get(path, 0))
            else:
                warnings.append(OLDER_FILE.format(name))
        elif name in followed and not _holds_no_metrics(followed[name]):
            lost.append(followed[name])
        if len(writers) > 1 and me in writers:
            warnings.append(SHARED)
    for stream in lost:
        _drop(attempt, stream)
        warnings.append(SHARED)
    discovery.discover(attempt, files)
    return warnings


def _holds_no_metrics(stream: Stream) -> bool:
    return Stream.objects.filter(pk=stream.pk, reader_state__has_key="rejected").exists()


def _may_hold_earlier(path: str, me: Writer, folder: ListedFolder) -> bool:
    kind, file, parent = kinds.kind_of(path), folder.files[path], posixpath.dirname(path)
    if kind is None or kind.exporter or kind.writing is Writing.SNAPSHOT:
        return False  # its rows are chosen by time, or it is written whole
    if file.born is not None:
        return file.born < me.start
    # A new file changes its folder. The job's own directory is changed by its log as well.
    is_new = parent != me.directory and folder.subfolders.get(parent, file).changed >= me.start
    return not (is_new or kind.has_one_writer)


def _drop(attempt: Attempt, stream: Stream) -> None:
    """Another job has written to it. Its start alone must not give the objective."""
    attempt.streams.filter(kind=stream.kind, origin=stream.origin).delete()
    attempt.run.series.filter(
        Q(origin=stream.origin) | Q(origin__startswith=f"{stream.origin} ("),
        kind=KINDS[stream.kind].series_kind,
    ).delete()


def _schedule(cycle: Cycle, attempt: Attempt, found: Found, now: datetime) -> None:
    """An attempt is scanned less often the longer it has run."""
    if attempt.directory and attempt.directory not in found.folders:
        return  # its turn did not come
    age = (now - (attempt.seen_at or now)).total_seconds()
    due: datetime | None = now + timedelta(seconds=min(age // 20, LONGEST_PAUSE))
    if attempt.end_seen_at:
        paths = attempt.job.log_paths if attempt.started_at else []
        awaits_log = paths and not found.named.keys() & set(paths)
        due = now if awaits_log and now - attempt.end_seen_at < min(cycle.grace, LOG_WAIT) else None
    Attempt.objects.filter(pk=attempt.pk).update(scanned_at=now, scan_at=due)


def _make_room_for_exports(cycle: Cycle, attempts: Sequence[Attempt]) -> None:
    """A database's rows are exported to qboard's own directory for the job."""
    exported = [kind.name for kind in KINDS.values() if kind.exporter]
    unread = Stream.objects.filter(attempt__in=attempts, kind__in=exported, seen=0)
    jobs = set(unread.values_list("job", flat=True))
    if directories := [it.job.directory for it in attempts if it.job_id in jobs]:
        cycle.run(join(["mkdir", "-p", "-m", "700", "--", *directories]))

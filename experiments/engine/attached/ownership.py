"""Gather the jobs that may have written to the searched directories, for `attribution`."""

import math
import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from clusters.schedulers.listings import LogWriting
from experiments.engine.attached import attribution, status
from experiments.engine.attached.attribution import Writer
from experiments.engine.ingest import outside_files
from experiments.engine.ingest.outside_files import Found
from experiments.models import Attempt, Job, SeenJob

LOG_MARGIN = 60  # seconds between a job's end and its log's last change, either way

# Logs of default names show jobs that the scheduler has already forgotten.
LOG_GLOBS = ("*/slurm-[0-9]*.out", "*.o[0-9]*")
_LOG_NAME = re.compile(r"(?:/slurm-|\.o)(\d{1,18})(?:[_.-](\d{1,9}))?(?:\.out)?$")


@dataclass(frozen=True)
class Ownership:
    found: Found
    writers: list[Writer]
    own: dict[int, Writer]  # by attempt, for those that have started
    owners: dict[str, dict[str, set[Writer]]]  # by directory and path


def work_out(attempts: Sequence[Attempt], seen: Sequence[SeenJob], found: Found) -> Ownership:
    by_id: dict[str, list[Writer]] = defaultdict(list)
    for row in seen:
        by_id[row.scheduler_id].append(_of_seen_job(row))
    own = {}
    for attempt in attempts:
        if first_start := attempt.run.started_at:
            its = by_id[attempt.job.scheduler_id]
            starts = [it for it in its if it.end >= first_start.timestamp()]
            its[:] = [it for it in its if it not in starts]
            own[attempt.pk] = _of_attempt(attempt, first_start, starts)
    others = [it for its in by_id.values() for it in its if it.directory]
    if status.listing_of(attempts[0].job).log_writing is not LogWriting.COPIED:
        own = {pk: _exact(it, found) for pk, it in own.items()}
        others = [_exact(it, found) for it in others]
    writers = [*others, *own.values()]
    writers += _forgotten_jobs(found, writers)
    owners = {}
    listed_at = max(it.job.alive_at or it.job.created_at for it in attempts).timestamp()
    for directory, folder in found.folders.items():
        files = {path: folder.files[path] for path in outside_files.metrics_files(folder.files)}
        owners[directory] = attribution.possible_writers(directory, files, writers, listed_at)
    return Ownership(found, writers, own, owners)


def _of_seen_job(row: SeenJob) -> Writer:
    return Writer(
        id=row.scheduler_id,
        directory=row.directory,
        start=row.started_at.timestamp(),
        end=row.ended_at.timestamp() if row.ended_at else math.inf,
        name=row.name,
        task_number=row.task_number,
        hosts=tuple(row.hosts),
        log_paths=tuple(row.log_paths),
    )


def _of_attempt(attempt: Attempt, first_start: datetime, starts: Sequence[Writer]) -> Writer:
    """One writer for all starts of a requeued job."""
    job = attempt.job
    return Writer(
        id=job.scheduler_id,
        directory=job.work_directory,
        start=first_start.timestamp(),
        end=_end(job, starts),
        name=job.name,
        task_number=starts[-1].task_number if starts else "",
        hosts=tuple({*attempt.hosts, *(host for it in starts for host in it.hosts)}),
        log_paths=tuple(job.log_paths),
    )


def _end(job: Job, starts: Sequence[Writer]) -> float:
    if job.ended_at:
        return job.ended_at.timestamp()
    if not job.has_left:
        return math.inf
    return starts[-1].end if starts else (job.alive_at or job.created_at).timestamp()


def _exact(writer: Writer, found: Found) -> Writer:
    """The scheduler makes the log just before the script starts, which dates that to a fraction."""
    births = (found.named[path].born or 0 for path in writer.log_paths if path in found.named)
    starts = [born for born in births if writer.start <= born < writer.start + 2]
    return replace(writer, start=min(starts)) if starts else writer


def _forgotten_jobs(found: Found, known: Sequence[Writer]) -> list[Writer]:
    ids = {(it.number, it.task) for it in known} | {
        (int(it.task_number or 0), None) for it in known
    }
    writers = {}
    for folder in found.folders.values():
        for path, log in folder.files.items():
            name = _LOG_NAME.search(path)
            if name and (int(name[1]), int(name[2]) if name[2] else None) not in ids:
                job_id = "_".join(filter(None, name.groups()))
                place, end = posixpath.dirname(path), log.changed + LOG_MARGIN
                writers[path] = Writer(job_id, place, log.born or 0, end)
    return list(writers.values())

"""Read what has grown, in two commands however many jobs there are: sizes first, then bytes."""

import secrets
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from datetime import datetime

from django.utils import timezone

from clusters.errors import CommandInterrupted
from experiments import remote
from experiments.engine import account_queue
from experiments.engine.ingest import (
    background,
    completeness,
    discovery,
    file_stats,
    pipeline,
    read_budget,
    shared_folders,
    watchlist,
)
from experiments.engine.ingest.discovery import FoundFile
from experiments.engine.ingest.file_stats import FileStats
from experiments.engine.ingest.pipeline import Piece
from experiments.engine.ingest.watchlist import WatchedAttempt, WatchedFile, Watchlist
from experiments.engine.lease import Cycle
from experiments.jobscript import layout
from experiments.models import Attempt, Stream
from experiments.readers.kinds import KINDS

TIMEOUT = 120


def collect(cycle: Cycle) -> None:
    now, memory = timezone.now(), cycle.memory
    if memory.watchlist is None or cycle.is_control or cycle.has_changed:
        memory.watchlist = Watchlist(cycle)
    due = memory.watchlist.due_for_scan(now)
    pressing = [it for it in due if it.is_pressing(now)]
    with background.turn(is_wanted=len(pressing) < len(due)) as is_granted:
        _collect(cycle, memory.watchlist, due if is_granted else pressing, now)


def _collect(
    cycle: Cycle, watched: Watchlist, scanned: Sequence[WatchedAttempt], now: datetime
) -> None:
    memory = cycle.memory
    if (checked := watched.due_for_check(cycle, scanned, now)) or scanned:
        stats = _stat_files(cycle, watched, checked, scanned)
        if _record_scans(cycle, watched, scanned, stats, now) or stats.folders:
            memory.watchlist = watched = Watchlist(cycle)
        again = {it.id for it in checked if it.is_replaced and watchlist.is_round(cycle)}
        grown = [
            it
            for it in watched.files.values()
            if it.is_read_anyway or it.id in again or stats.sizes.get(it.path, it.seen) != it.seen
        ]
        memory.unread = {it.id for it in grown}
        if grown:
            memory.unread -= _read(cycle, grown, stats, now)
            watched.refresh([it.id for it in grown])
    # A scan that finds nothing is not worth a transaction, so it is saved with the next poll.
    if (cycle.is_control or cycle.has_written) and any(it.unsaved_scan for it in watched.attempts):
        with cycle.write(), cycle.bookkeeping():
            watched.save_scans()


def _read(cycle: Cycle, files: Sequence[WatchedFile], stats: FileStats, now: datetime) -> set[int]:
    """Returns the ids of the streams that were read to their present end."""
    changed = _streams_to_read(cycle, files, stats, now)
    paths = {file.id: file.path for file in files}
    sizes = {it.pk: stats.sizes.get(paths[it.pk], 0) for it in changed}
    pieces = _fetch(cycle, read_budget.plan(changed, sizes), paths, sizes, now)
    for piece in pieces:
        piece.stream.tried_at = timezone.now()
    completeness.note_missing(cycle, pieces)
    if len(pieces) < len(changed):
        _move_to_back(cycle, pieces)
    is_long = any(len(piece.data or b"") >= read_budget.LEAST_READ for piece in pieces)
    with account_queue.fast_thread_switching() if is_long else nullcontext():
        pipeline.ingest(cycle, pieces)
    return {it.stream.pk for it in pieces if it.stream.seen >= it.size and not it.more}


def _move_to_back(cycle: Cycle, pieces: Sequence[Piece]) -> None:
    """Other files are waiting, so these go behind them, even if they cannot be read or stored."""
    with cycle.write():
        tried = Stream.objects.filter(pk__in=[piece.stream.pk for piece in pieces])
        tried.update(tried_at=timezone.now())
    if any(len(piece.data or b"") > len(piece.stream.fingerprint) for piece in pieces):
        cycle.schedule_tail()


def _stat_files(
    cycle: Cycle,
    watched: Watchlist,
    checked: Sequence[WatchedFile],
    scanned: Sequence[WatchedAttempt],
) -> FileStats:
    links = {file.kept_link: file.path for file in checked if file.kept_link}
    timed = [file.shared_path for file in checked if file.shared_path]
    unrecorded = watched.with_unknown_folders if timed or scanned else []
    stats = file_stats.take(
        cycle,
        [*(file.path for file in checked), *links],
        scanned=[it.directory for it in scanned],
        timed=timed,
        exports=[file.export for file in checked if file.export],
        with_folders=unrecorded,
    )
    for link in links.keys() & stats.sizes.keys():
        stats.sizes.setdefault(links[link], stats.sizes.pop(link))
    if stats.folders:
        with cycle.write():
            shared_folders.record(unrecorded, stats.folders)
    return stats


def _record_scans(
    cycle: Cycle,
    watched: Watchlist,
    scanned: Sequence[WatchedAttempt],
    stats: FileStats,
    now: datetime,
) -> bool:
    """Returns whether there are new streams."""
    if not scanned:
        return False
    unknown, with_news = _unknown_files(watched.files.values(), stats), {}
    for attempt in scanned:
        files = unknown.get(attempt.directory, {})
        if files and (files != attempt.passed_over or attempt.has_ended):
            with_news[attempt.id] = attempt.passed_over = files
        if attempt.directory not in stats.not_searched:
            attempt.unsaved_scan, attempt.scan_at = (
                now,
                watchlist.next_scan(cycle.account, attempt, now),
            )
    if not (with_news or stats.folders or any(it.has_ended for it in scanned)):
        return False
    with cycle.write():
        attempts = watchlist.attempts(Attempt.objects.filter(pk__in=with_news))
        found = [discovery.discover(it, with_news[it.pk]) for it in attempts]
        with cycle.bookkeeping():
            watched.save_scans()
    return any(found)


def _unknown_files(
    watched: Iterable[WatchedFile], stats: FileStats
) -> dict[str, dict[str, FoundFile]]:
    """By attempt's directory. Also completes `stats` with what the search has found."""
    known = {file.export.source if file.export else file.path for file in watched}
    unknown: dict[str, dict[str, FoundFile]] = defaultdict(dict)
    for path in stats.sizes.keys() - known:
        directory, found, name = path.rpartition("/.qboard/")
        unknown[directory][found[1:] + name] = FoundFile(stats.sizes[path])
    for directory, files in stats.found.items():
        for name, file in files.items():
            # An absolute path may be watched for another attempt.
            if (path := name if name.startswith("/") else f"{directory}/{name}") == name:
                stats.times[path] = file.time
            if path == name or path not in known:
                unknown[directory][name] = file
            stats.sizes.setdefault(path, file.size)
    return unknown


def _streams_to_read(
    cycle: Cycle, grown: Sequence[WatchedFile], stats: FileStats, now: datetime
) -> list[Stream]:
    times = {it.shared_path for it in grown} & stats.times.keys()
    streams = watchlist.streams([it.id for it in grown])
    streams = shared_folders.drop_contested(cycle, streams, {it: stats.times[it] for it in times})
    stale = {it.id for it in grown if it.export and it.path not in stats.exported}
    ready, resumed = [], set()
    for stream in streams:
        if stream.pk in stale and not completeness.abandon_export(cycle, stream, now):
            continue
        if stream.kind in KINDS and KINDS[stream.kind].resumes_within_attempt:
            # A resumed run's file starts from the last state of the file before it.
            key = stream.attempt_id, stream.origin
            if key in resumed and not stream.offset:
                cycle.schedule_tail(1)
                continue
            resumed.add(key)
        ready.append(stream)
    return ready


def _fetch(
    cycle: Cycle,
    reads: Sequence[tuple[Stream, int]],
    paths: Mapping[int, str],
    sizes: Mapping[int, int],
    now: datetime,
) -> list[Piece]:
    if not reads:
        return []
    mark = secrets.token_hex(16)
    listing = "".join(_read_request(it, paths[it.pk], count) for it, count in reads).encode()
    script = f"{remote.source('files.sh')}\nfetch {mark}"
    cap = sum(count + 64 for _, count in reads) + 2**20
    parts = cycle.run(script, stdin=[listing], timeout=TIMEOUT, cap=cap).stdout.split(mark.encode())
    if len(parts) != len(reads) + 1:
        raise CommandInterrupted("The cluster's answer to a read of the runs' files was cut short.")
    pieces = []
    for index, (stream, count) in enumerate(reads):
        # Each file's bytes are followed by the mark, and then by + or - for the read.
        data = parts[index][1 if index else 0 :] if parts[index + 1][:1] == b"+" else None
        at_end = data is None or len(data) < count
        ending = stream.attempt.end_seen_at if stream.attempt else None
        reached = stream.offset if data is None else stream.read_from + len(data)
        is_replaced = stream.kind in KINDS and read_budget.is_read_whole(stream)
        complete = is_replaced or reached >= (stream.final_size or 0)
        final = at_end and ending is not None and (complete or now - ending > cycle.grace)
        is_cut, size = final and not complete, sizes[stream.pk]
        pieces.append(Piece(stream, data, final, is_cut=is_cut, more=not at_end, size=size))
    return pieces


def _read_request(stream: Stream, path: str, count: int) -> str:
    link, attempt, experiment = "", stream.attempt, stream.job.experiment
    if stream.job.has_journal and stream.kind in KINDS and KINDS[stream.kind].is_kept_by_link:
        # A link to a large file of data would keep its space in use.
        if not read_budget.may_be_data(stream) or count < read_budget.FIRST_LOOK:
            link = layout.kept_link(stream.job.directory, path)
    elif attempt and attempt.end_seen_at and layout.rank_file(stream.path):
        run = attempt.run.number
        link = layout.kept_rank_file(experiment.directory, run, attempt.number, stream.path)
    request = f"{stream.read_from} {count} {path}\n{link}\n"
    kind = KINDS.get(stream.kind)
    if not (attempt and stream.job.has_journal and kind and kind.globs and not kind.exporter):
        return request
    copy = layout.kept_copy(experiment.directory, attempt.run.number, attempt.number, stream.path)
    return f"kept {copy}\n{request}"

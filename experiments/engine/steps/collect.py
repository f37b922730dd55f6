"""Read what has grown, in two commands however many jobs there are: a survey, then a fetch."""

import secrets
from collections import defaultdict
from collections.abc import Sequence
from contextlib import nullcontext
from datetime import datetime, timedelta

from django.utils import timezone

from clusters.errors import CommandInterrupted
from clusters.shell import decode_output
from experiments import remote
from experiments.engine import account_queue
from experiments.engine.ingest import completeness, discovery, pipeline, read_budget, watchlist
from experiments.engine.ingest.pipeline import Piece
from experiments.engine.lease import Cycle
from experiments.jobscript import layout
from experiments.models import Attempt, Stream

LONGEST_HUNT_PAUSE = 60
HUNT_SECONDS = 10  # for searching the runs' own directories, which may hold whole data sets
TIMEOUT = 120


def collect(cycle: Cycle) -> None:
    now = timezone.now()
    files, hunted = watchlist.files(cycle, now), watchlist.due_for_scan(cycle, now)
    paths = [file.path for file in files if file.is_worth_a_look]
    links = {file.kept_link: file.path for file in files if file.kept_link}
    if not (paths or hunted):
        return
    sizes = _survey(cycle, [*paths, *links, *(f"{attempt.directory}/" for attempt in hunted)])
    for link in links.keys() & sizes.keys():
        sizes.setdefault(links[link], sizes.pop(link))
    if hunted:
        unknown = sizes.keys() - {file.path for file in files}
        with cycle.write():
            found = _note_hunts(hunted, {path: sizes[path] for path in unknown}, now)
        if found:
            files = watchlist.files(cycle, now)
    changed = watchlist.streams(
        [one.id for one in files if one.is_read_anyway or sizes.get(one.path, one.seen) != one.seen]
    )
    pieces = _fetch(cycle, read_budget.plan(changed, sizes), now)
    for piece in pieces:
        piece.stream.tried_at = timezone.now()
    completeness.note_missing(cycle, pieces)
    if len(pieces) < len(changed):
        _make_way(cycle, pieces)
    is_long = any(len(piece.data or b"") >= read_budget.LEAST_READ for piece in pieces)
    with account_queue.fast_thread_switching() if is_long else nullcontext():
        pipeline.ingest(cycle, pieces)


def _make_way(cycle: Cycle, pieces: Sequence[Piece]) -> None:
    """Other files are waiting. One that cannot be read or kept goes behind them all the same."""
    with cycle.write():
        tried = Stream.objects.filter(pk__in=[piece.stream.pk for piece in pieces])
        tried.update(tried_at=timezone.now())
    if any(len(piece.data or b"") > len(piece.stream.fingerprint) for piece in pieces):
        cycle.schedule_next()


def _survey(cycle: Cycle, paths: Sequence[str]) -> dict[str, int]:
    listing = "".join(f"{path}\n" for path in paths).encode()
    script = f"{remote.source('files.sh')}\nsurvey {HUNT_SECONDS}"
    result = cycle.run(script, stdin=[listing], timeout=TIMEOUT)
    rows = (line.partition(" ") for line in decode_output(result.stdout).split("\n"))
    return {path: int(size) for size, _, path in rows if size.isdecimal() and len(size) < 16}


def _note_hunts(hunted: Sequence[Attempt], sizes: dict[str, int], now: datetime) -> list[Stream]:
    depth = {one.directory.count("/") + 1 for one in hunted}
    found: dict[str, dict[str, int]] = defaultdict(dict)
    for path, size in sizes.items():
        for parts in (path.split("/", count) for count in depth):
            found["/".join(parts[:-1])][parts[-1]] = size
    new = []
    by_pause: dict[int | None, list[int]] = defaultdict(list)
    for attempt in hunted:
        if attempt.directory in found:
            new += discovery.discover(attempt, found[attempt.directory])
        age = (now - (attempt.seen_at or now)).total_seconds()
        pause = None if attempt.end_seen_at else min(int(age / 20), LONGEST_HUNT_PAUSE)
        by_pause[pause].append(attempt.pk)
    for pause, ids in by_pause.items():
        hunt_at = None if pause is None else now + timedelta(seconds=pause)
        Attempt.objects.filter(pk__in=ids).update(hunted_at=now, hunt_at=hunt_at)
    return new


def _fetch(cycle: Cycle, reads: Sequence[tuple[Stream, int]], now: datetime) -> list[Piece]:
    if not reads:
        return []
    mark = secrets.token_hex(16)
    listing = "".join(_read_order(stream, count) for stream, count in reads).encode()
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
        complete = reached >= (stream.final_size or 0)
        final = at_end and ending is not None and (complete or now - ending > cycle.grace)
        pieces.append(
            Piece(stream, data, final=final, is_cut=final and not complete, more=not at_end)
        )
    return pieces


def _read_order(stream: Stream, count: int) -> str:
    path, link, attempt = stream.remote_path, "", stream.attempt
    experiment = stream.job.experiment
    if stream.kind == Stream.Kind.EVENTS:
        link = layout.kept_link(stream.job.directory, path)
    elif attempt and attempt.end_seen_at and layout.rank_file(stream.path):
        run = attempt.run.number
        link = layout.kept_rank_file(experiment.directory, run, attempt.number, stream.path)
    return f"{stream.read_from} {count} {path}\n{link}\n"

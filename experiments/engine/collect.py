"""Read what has grown, in two commands however many jobs there are: a survey, then a fetch."""

import secrets
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta

from django.db.models import Q
from django.utils import timezone

from clusters.errors import CommandInterrupted
from clusters.shell import readable
from experiments import remote
from experiments.engine import ingest, shares, streams
from experiments.engine.ingest import Piece
from experiments.engine.lease import EARLY, Cycle
from experiments.models import Attempt, Job, Stream

QUIET_AFTER = 60  # file intervals without growth; from then on, a look every few cycles will do
QUIET_EVERY = 6
LONGEST_HUNT_PAUSE = 60
HUNT_SECONDS = 10  # for searching the runs' own directories, which may hold whole data sets
TIMEOUT = 120


def collect(cycle: Cycle) -> None:
    now = timezone.now()
    jobs = {job.pk: job for job in cycle.jobs().exclude(sent_at=None, unanswered=0)}
    attempts = _attempts(cycle, jobs)
    hunted = [one for one in attempts.values() if one.hunt_at and one.hunt_at <= now + EARLY]
    unread = _streams(cycle, jobs, attempts)
    followed = [stream for stream in unread if _is_worth_a_look(cycle, stream, now)]
    if not (followed or hunted):
        return
    paths = [stream.remote_path for stream in followed] + [f"{one.directory}/" for one in hunted]
    sizes = _survey(cycle, paths)
    if hunted:
        new = sizes.keys() - {stream.remote_path for stream in unread}
        with cycle.write():
            followed += _note_hunts(hunted, {path: sizes[path] for path in new}, now)
    changed = _changed(cycle, followed, sizes)
    pieces = _fetch(cycle, shares.plan(changed, sizes), now)
    for piece in pieces:
        piece.stream.tried_at = timezone.now()
    if len(pieces) < len(changed):
        _make_way(cycle, pieces)
    ingest.ingest(cycle, pieces)


def _make_way(cycle: Cycle, pieces: Sequence[Piece]) -> None:
    """Other files are waiting. One that cannot be read or kept goes behind them all the same."""
    with cycle.write():
        tried = Stream.objects.filter(pk__in=[piece.stream.pk for piece in pieces])
        tried.update(tried_at=timezone.now())
    if any(len(piece.data or b"") > len(piece.stream.fingerprint) for piece in pieces):
        cycle.again()


def _attempts(cycle: Cycle, jobs: dict[int, Job]) -> dict[int, Attempt]:
    unread = Stream.objects.filter(job__in=cycle.jobs(), is_done=False).values("attempt")
    active = Attempt.objects.filter(Q(hunt_at__isnull=False) | Q(pk__in=unread))
    attempts = {}
    for attempt in active.filter(job__in=cycle.jobs()).select_related("run"):
        if attempt.job_id in jobs:
            attempt.job = jobs[attempt.job_id]
            attempts[attempt.pk] = attempt
    return attempts


def _streams(cycle: Cycle, jobs: dict[int, Job], attempts: dict[int, Attempt]) -> list[Stream]:
    unread = Stream.objects.filter(job__in=cycle.jobs(), is_done=False)
    found = [stream for stream in unread if stream.job_id in jobs]
    for stream in found:
        stream.job = jobs[stream.job_id]
        stream.attempt = attempts[stream.attempt_id] if stream.attempt_id else None
    return found


def _is_ending(stream: Stream) -> bool:
    return bool(stream.attempt and stream.attempt.end_seen_at)


def _is_worth_a_look(cycle: Cycle, stream: Stream, now: datetime) -> bool:
    job = stream.job
    quiet = now - (stream.grew_at or stream.found_at)
    if quiet < timedelta(seconds=QUIET_AFTER * cycle.cluster.file_interval):
        return True
    awaited = stream.kind == Stream.Kind.JOURNAL and job.state not in ("queued", "held")
    over = job.has_left or job.ended_at is not None or _is_ending(stream)
    return awaited or over or cycle.epoch % QUIET_EVERY == 0


def _survey(cycle: Cycle, paths: Sequence[str]) -> dict[str, int]:
    listing = "".join(f"{path}\n" for path in paths).encode()
    script = f"{remote.source('files.sh')}\nsurvey {HUNT_SECONDS}"
    result = cycle.run(script, stdin=[listing], timeout=TIMEOUT)
    rows = (line.partition(" ") for line in readable(result.stdout).split("\n"))
    return {path: int(size) for size, _, path in rows if size.isdecimal() and len(size) < 16}


def _note_hunts(hunted: Sequence[Attempt], sizes: dict[str, int], now: datetime) -> list[Stream]:
    depth = {one.directory.count("/") + 1 for one in hunted}
    found: dict[str, dict[str, int]] = defaultdict(dict)
    for path, size in sizes.items():
        for parts in (path.split("/", count) for count in depth):
            found["/".join(parts[:-1])][parts[-1]] = size
    new = []
    for attempt in hunted:
        if attempt.directory in found:
            new += streams.discover(attempt, found[attempt.directory])
        age = (now - (attempt.seen_at or now)).total_seconds()
        pause = timedelta(seconds=min(age / 20, LONGEST_HUNT_PAUSE))
        attempt.hunted_at, attempt.hunt_at = now, None if attempt.end_seen_at else now + pause
    Attempt.objects.bulk_update(hunted, ["hunted_at", "hunt_at"], batch_size=500)
    return new


def _fetch(cycle: Cycle, reads: Sequence[tuple[Stream, int]], now: datetime) -> list[Piece]:
    if not reads:
        return []
    mark = secrets.token_hex(16)
    listing = "".join(f"{s.read_from} {count} {s.remote_path}\n" for s, count in reads).encode()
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
        complete = stream.read_from + len(data or b"") >= (stream.final_size or 0)
        final = at_end and ending is not None and (complete or now - ending > cycle.grace)
        pieces.append(
            Piece(stream, data, final=final, is_cut=final and not complete, more=not at_end)
        )
    return pieces


def _changed(cycle: Cycle, followed: Sequence[Stream], sizes: dict[str, int]) -> list[Stream]:
    return [
        stream
        for stream in followed
        if sizes.get(stream.remote_path, stream.seen) != stream.seen
        or _is_ending(stream)
        # NFS may give an old size for a minute, but opening a file shows it as it is.
        or (stream.attempt is None and stream.job.has_left)
        or (stream.kind == Stream.Kind.TIMELINE and cycle.epoch % QUIET_EVERY == 0)
    ]

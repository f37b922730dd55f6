"""How much of each grown file one cycle reads.

A cycle has so many bytes and so many seconds of parsing and storing. They are shared between runs,
not files, so a run that floods many logs or writes thousands of tags gets no more than another.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from experiments.models import Stream
from experiments.readers.kinds import KINDS, Writing

Kind = Stream.Kind

BYTES = 16 * 2**20
SECONDS = 0.4
OVERRUN = 5  # times SECONDS, where there are too many runs for even the least shares to fit
LEAST_READ = 2**15
SPARE = 2**14  # NFS may give an old size, so a read asks for a little more than it promises
LARGEST_READ = 8 * 2**20  # of a file that gives no curves
CURVE_SECONDS = 0.0003  # to add points to one series
FIRST_LOOK = 2**16  # at a file that may turn out to hold data


def plan(changed: Sequence[Stream], sizes: Mapping[int, int]) -> list[tuple[Stream, int]]:
    """The files to read now, each with its number of bytes. `sizes` is by stream id."""
    unread = {stream: _unread(stream, sizes) for stream in changed}
    by_run = defaultdict(list)
    # Journals first, then the files that have waited longest.
    for stream in sorted(changed, key=lambda s: (s.kind != Kind.JOURNAL, s.tried_at or s.found_at)):
        by_run[stream.job_id, stream.attempt_id].append(stream)
    share = _fair_share([sum(_load(s, unread[s]) for s in its) for its in by_run.values()])
    # Files that have not grown are charged nothing, or thousands of them would shut out the rest.
    spare = min(SPARE, BYTES // max(len(changed), 1) + 1)
    reads: list[tuple[Stream, int]] = []
    size, seconds = 0, 0.0
    for its in by_run.values():
        for stream, limit in _within(share, its, unread):
            if size >= BYTES or seconds >= OVERRUN * SECONDS:
                return reads
            reads.append((stream, len(stream.fingerprint) + min(unread[stream] + spare, limit)))
            size += (count := min(unread[stream], limit))
            seconds += _seconds(stream, count)
    return reads


def is_read_whole(stream: Stream) -> bool:
    kind = KINDS.get(stream.kind)
    if kind is None:
        return stream.kind in (Kind.TIMELINE, Kind.PROVENANCE)
    return kind.writing is Writing.SNAPSHOT


def may_be_data(stream: Stream) -> bool:
    kind = KINDS.get(stream.kind)
    return bool(kind and kind.broad_globs) and not stream.reader_state.get("keys")


def _unread(stream: Stream, sizes: Mapping[int, int]) -> int:
    size = max(sizes.get(stream.pk, 0), stream.final_size or 0)
    return min(max(size - stream.offset, 0), largest(stream))


def largest(stream: Stream) -> int:
    return KINDS[stream.kind].largest_read if stream.kind in KINDS else LARGEST_READ


def _pace(stream: Stream) -> float:
    return stream.pace or (KINDS[stream.kind].first_pace if stream.kind in KINDS else 0)


def _seconds(stream: Stream, count: int) -> float:
    curves = len(stream.reader_state.get("keys", ())) if count else 0
    return count * _pace(stream) + curves * CURVE_SECONDS


def _load(stream: Stream, count: int) -> float:
    """The part of a cycle that a read takes."""
    return max(count / BYTES, _seconds(stream, count) / SECONDS)


def _fair_share(loads: Sequence[float]) -> float:
    """The most that a run may take. What smaller runs leave goes to the others."""
    left = 1.0
    for served, load in enumerate(sorted(loads)):
        if load > (share := left / (len(loads) - served)):
            return share
        left -= load
    return 1.0


def _within(
    share: float, streams: Sequence[Stream], unread: Mapping[Stream, int]
) -> Iterator[tuple[Stream, int]]:
    """The most to read of each of a run's files. No share is too small for the least read."""
    share = max(share, LEAST_READ / BYTES)
    for stream in streams:
        if share <= 0:
            return
        fitting = int(share / max(1 / BYTES, _pace(stream) / SECONDS))
        # A record that did not fit last time gets twice the room.
        limit = max(fitting, LEAST_READ, 2 * (stream.seen - stream.offset))
        if is_read_whole(stream):
            limit = largest(stream)
        elif may_be_data(stream):
            limit = max(FIRST_LOOK, stream.offset)
        yield stream, min(limit, largest(stream))
        share -= _load(stream, min(limit, unread[stream]))

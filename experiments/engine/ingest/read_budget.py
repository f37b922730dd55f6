"""How much of each grown file one cycle reads.

A cycle has so many bytes and so many seconds of parsing and storing. They are shared between runs,
not files, so a run that floods many logs or writes thousands of tags takes one share.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from experiments.models import Stream

Kind = Stream.Kind

BYTES = 16 * 2**20
SECONDS = 0.4
OVERRUN = 5  # times SECONDS, where there are too many runs for even the least shares to fit
LEAST_READ = 2**15
SPARE = 2**14  # NFS may give an old size, so a read asks for a little more than it promises
# These bound the harm when a file's pace changes. Each is more than its longest line or record.
LARGEST_READ = 8 * 2**20
LARGEST_READS = {Kind.LOG: 2**20, Kind.EVENTS: 16 * 2**20}
CURVE_SECONDS = 0.0003  # to add points to one series
FIRST_PACE = {Kind.LOG: 2e-6, Kind.LINES: 1e-7, Kind.EVENTS: 5e-8}  # until a file's is measured


def plan(changed: Sequence[Stream], sizes: Mapping[str, int]) -> list[tuple[Stream, int]]:
    """The files to read now, each with its number of bytes. Who has waited longest goes first."""
    unread = {stream: _unread(stream, sizes) for stream in changed}
    by_run = defaultdict(list)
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


def _unread(stream: Stream, sizes: Mapping[str, int]) -> int:
    size = max(sizes.get(stream.remote_path, 0), stream.final_size or 0)
    return min(max(size - stream.offset, 0), _largest(stream))


def _largest(stream: Stream) -> int:
    return LARGEST_READS.get(Kind(stream.kind), LARGEST_READ)


def _pace(stream: Stream) -> float:
    return stream.pace or FIRST_PACE.get(Kind(stream.kind), 0)


def _seconds(stream: Stream, count: int) -> float:
    curves = len(stream.reader_state.get("keys", ())) if count else 0
    return count * _pace(stream) + curves * CURVE_SECONDS


def _load(stream: Stream, count: int) -> float:
    """The part of a cycle that a read takes."""
    return max(count / BYTES, _seconds(stream, count) / SECONDS)


def _fair_share(loads: Sequence[float]) -> float:
    """The most that a run may take. What the modest ones leave goes to the others."""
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
        if stream.kind == Kind.TIMELINE:  # of use only as a whole
            limit = LARGEST_READ
        yield stream, min(limit, _largest(stream))
        share -= _load(stream, min(limit, unread[stream]))

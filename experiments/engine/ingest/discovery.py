"""Turn the files found in an attempt's directory into streams to follow."""

from collections import Counter
from collections.abc import Mapping, Sequence

from experiments.files import logs
from experiments.jobscript import layout
from experiments.metrics import sources
from experiments.models import Attempt, Stream

MAX_LATE_RANKS = 7168  # above those, gathered once the attempt has ended
MAX_LATE_BYTES = 256 * 2**20  # of those ranks, apart from the ones that failed
MAX_EVENT_FILES = 2048
MAX_PATH = 1000

_ENDED_BY_LAUNCHER = (137, 143)  # SIGKILL and SIGTERM, which follow another rank's failure


def discover(attempt: Attempt, sizes: Mapping[str, int], *, final: bool = False) -> list[Stream]:
    """Returns the streams that are new. With `final`, `sizes` are those of the exit record."""
    known = {stream.path: stream for stream in attempt.streams.defer("reader_state", "tail")}
    everyone = list(known.values())
    event_files = sum(stream.kind == Stream.Kind.EVENTS for stream in everyone)
    new = []
    # Ranks' own files come first, since event files are matched against them.
    paths = sorted(sizes.keys() - known, key=lambda path: ("tfevents" in path, path))
    found = [stream for path in paths if (stream := _stream(attempt, path))]
    late = [stream for stream in found if _is_late(stream)]
    ranks = _late_ranks(attempt, late, everyone, sizes, final=final) if late else set()
    for stream in found:
        path = stream.path
        if stream.kind == Stream.Kind.EVENTS:
            event_files += 1
            if event_files > MAX_EVENT_FILES:
                attempt.run.warn([f"Only {MAX_EVENT_FILES} event files of a run are read."])
                break
            sources.assign_source(stream, everyone, attempt.job.experiment.site["run"])
        elif _is_late(stream) and not (
            stream.rank in ranks and (sizes[path] or stream.kind == Stream.Kind.LOG)
        ):
            continue
        stream.final_size = sizes[path] if final else None
        everyone.append(stream)
        new.append(stream)
    if final:
        ended = [stream for path, stream in known.items() if path in sizes]
        for stream in ended:
            stream.final_size, stream.is_done = sizes[stream.path], False
        Stream.objects.bulk_update(ended, ["final_size", "is_done"], batch_size=500)
    return Stream.objects.bulk_create(new, batch_size=500)


def _is_late(stream: Stream) -> bool:
    return stream.kind != Stream.Kind.EVENTS and (stream.rank or 0) >= logs.MAX_RANKS


def _late_ranks(
    attempt: Attempt,
    found: Sequence[Stream],
    known: Sequence[Stream],
    sizes: Mapping[str, int],
    *,
    final: bool,
) -> set[int]:
    """Those above MAX_RANKS to gather now. The ranks that failed come first."""
    if not (final or attempt.end_seen_at):
        attempt.run.warn([f"Ranks from {logs.MAX_RANKS:,} up are gathered when the run ends."])
        return set()
    attempt.refresh_from_db(fields=["failed_rank", "rank_exits"])

    def has_failed(rank: int) -> bool:
        code = attempt.rank_exits.get(str(rank), 0)
        return rank == attempt.failed_rank or code not in (0, *_ENDED_BY_LAUNCHER)

    def priority(rank: int) -> tuple[bool, bool, bool, bool, int]:
        code = attempt.rank_exits.get(str(rank))
        return rank != attempt.failed_rank, not has_failed(rank), code == 0, code == 143, rank

    taken = {stream.rank or 0 for stream in known if _is_late(stream)}
    room = MAX_LATE_BYTES - sum(stream.final_size or 0 for stream in known if _is_late(stream))
    weights = Counter[int]()
    for stream in found:
        weights[stream.rank or 0] += sizes[stream.path]
    for rank in sorted(weights, key=priority):
        fits = len(taken) < MAX_LATE_RANKS and (has_failed(rank) or weights[rank] <= room)
        if fits or rank == attempt.failed_rank:
            taken.add(rank)
            room -= weights[rank]
    if weights.keys() - taken:
        gathered = logs.MAX_RANKS + len(taken)
        warning = (
            f"Only {gathered:,} ranks are gathered. An objective across ranks is theirs alone."
        )
        attempt.run.warn([warning])
    return taken


def _stream(attempt: Attempt, path: str) -> Stream | None:
    stream = Stream(job=attempt.job, attempt=attempt, path=path)
    if len(path) > MAX_PATH or "\ufffd" in path or {"", ".."} & set(path.split("/")):
        return None
    if path == layout.LAUNCH_LOG:
        stream.kind = Stream.Kind.LAUNCH_LOG
    elif path == layout.TIMELINE_SUMMARY:
        stream.kind = Stream.Kind.TIMELINE
    elif file := layout.rank_file(path):
        stream.kind = Stream.Kind.LOG if file.is_log else Stream.Kind.LINES
        stream.rank, stream.host, stream.pid = file.rank, file.host, file.pid
        stream.origin = sources.of_rank(file.rank)
    elif "tfevents" in path.rpartition("/")[2] and not path.endswith(".profile-empty"):
        stream.kind = Stream.Kind.EVENTS
        stream.host, stream.pid = layout.event_writer(path)
    else:
        return None
    return stream

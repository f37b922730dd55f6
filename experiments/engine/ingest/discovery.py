"""Turn the files found in an attempt's directory into streams to follow."""

import posixpath
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from django.db.models import BooleanField, ExpressionWrapper, Q

from experiments.engine.ingest import node_usage, provenance, shared_folders
from experiments.files import logs
from experiments.jobscript import layout
from experiments.metrics import sources
from experiments.models import Attempt, Stream
from experiments.readers import kinds
from experiments.readers.kinds import KINDS, Writing

MAX_LATE_RANKS = 7168  # above those, gathered once the attempt has ended
MAX_LATE_BYTES = 256 * 2**20  # of those ranks, apart from the ones that failed
MAX_PATH = 4096

_ENDED_BY_LAUNCHER = (137, 143)  # SIGKILL and SIGTERM, which follow another rank's failure
_IS_REJECTED = ExpressionWrapper(Q(reader_state__has_key="rejected"), BooleanField())


class FoundFile(NamedTuple):
    size: int
    earlier_bytes: int = 0  # it was there before the attempt, and has been appended to since
    time: float = 0  # of its last change


def discover(
    attempt: Attempt, files: Mapping[str, FoundFile], *, final: bool = False
) -> list[Stream]:
    """Returns the streams that are new, or open again. With `final`, `files` is the exit record."""
    rows = attempt.streams.defer("reader_state", "tail", "settings").annotate(rejected=_IS_REJECTED)
    known: dict[str, Stream] = {stream.path: stream for stream in rows}
    rejected = {stream.path for stream in rows if stream.rejected}
    paths = sorted(path for path in files.keys() - known if _is_usable(path))
    own = [stream for path in paths if (stream := _own_stream(attempt, path))]
    late = [stream for stream in own if _is_late(stream)]
    sizes = {path: file.size for path, file in files.items()}
    ranks = _late_ranks(attempt, late, list(known.values()), sizes, final=final) if late else set()
    new = [
        it
        for it in own
        if not _is_late(it) or (it.rank in ranks and (sizes[it.path] or it.kind == Stream.Kind.LOG))
    ]
    # After the ranks' own files, since event files are matched against those.
    others = {path: files[path] for path in paths if not path.startswith(".qboard/")}
    new += _metrics_streams(attempt, others, [*known.values(), *new])
    # A logger's first rows may hold no metric, until it writes the file again with more columns.
    changed = [known[it] for it in rejected & files.keys() if sizes[it] != known[it].seen]
    for stream in changed:
        stream.seen, stream.is_done = 0, False
        stream.offset, stream.fingerprint, stream.reader_state = 0, b"", {}
        stream.save(update_fields=["seen", "is_done", "offset", "fingerprint", "reader_state"])
    if final:
        ended = [it for path, it in known.items() if path in sizes and path not in rejected]
        for stream in (*new, *ended):
            is_exported = stream.kind in KINDS and KINDS[stream.kind].exporter
            stream.final_size, stream.is_done = None if is_exported else sizes[stream.path], False
        Stream.objects.bulk_update(ended, ["final_size", "is_done"], batch_size=500)
    return [*changed, *Stream.objects.bulk_create(new, batch_size=500)]


def _metrics_streams(
    attempt: Attempt, files: Mapping[str, FoundFile], others: list[Stream]
) -> list[Stream]:
    checkpoints = layout.checkpoint_directory(attempt.directory)
    outside = {
        path: file.time
        for path, file in files.items()
        if path.startswith("/") and not path.startswith(f"{checkpoints}/")
    }
    folders = [checkpoints, *(attempt.folders.values_list("path", flat=True) if outside else ())]
    contested = shared_folders.contested(attempt, outside)
    counts, new = Counter(stream.kind for stream in others), []
    for path, file in files.items():
        kind, name = kinds.kind_of(path), _short_name(path, folders)
        if not (kind and name and (origin := kind.origin(name) or kind.origin(path))):
            continue
        stream = Stream(job=attempt.job, attempt=attempt, path=path, kind=kind.name)
        if kind.names_its_writer:
            stream.host, stream.pid = layout.event_writer(path)
        if path in contested and not _is_by_own_rank(stream, others):
            attempt.run.warn([shared_folders.WARNING])
            continue
        if file.earlier_bytes == file.size > 0 and not kind.exporter:
            continue  # only its time has changed
        if counts[kind.name] >= kind.max_files:
            attempt.run.warn([too_many(kind)])
            continue
        if kind.writing is not Writing.SNAPSHOT and not kind.exporter:
            stream.earlier_bytes = file.earlier_bytes
        sources.assign_source(stream, origin, others, attempt.job.experiment.site["run"])
        counts[kind.name] += 1
        others.append(stream)
        new.append(stream)
    return new


def too_many(kind: kinds.FileKind) -> str:
    return f"Of a run's {kind.title}, only {kind.max_files:,} are read."


def _short_name(path: str, folders: Sequence[str]) -> str | None:
    """An absolute path from its folder's name on. None if it lies in none of the folders."""
    if not path.startswith("/"):
        return path
    inside = (it for it in folders if path.startswith(f"{it.rstrip('/')}/"))
    return next((posixpath.relpath(path, posixpath.dirname(it)) for it in inside), None)


def _is_by_own_rank(stream: Stream, others: Sequence[Stream]) -> bool:
    writer = Stream.Kind.LOG, stream.host, stream.pid
    return any((it.kind, it.host, it.pid) == writer for it in others)


def _is_usable(path: str) -> bool:
    parts = set(path.removeprefix("/").split("/"))
    return len(path) <= MAX_PATH and not {"\ufffd", "\0"} & set(path) and not {"", ".."} & parts


def _is_late(stream: Stream) -> bool:
    return stream.path.startswith(".qboard/") and (stream.rank or 0) >= logs.MAX_RANKS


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


def _own_stream(attempt: Attempt, path: str) -> Stream | None:
    """For a file that the job's scripts have put at a fixed place."""
    stream = Stream(job=attempt.job, attempt=attempt, path=path)
    if layout.own_file(path) == layout.LAUNCH_LOG:
        stream.kind = Stream.Kind.LAUNCH_LOG
    elif layout.own_file(path) == layout.TIMELINE_SUMMARY:
        stream.kind = Stream.Kind.TIMELINE
    elif host := node_usage.host_of(path):
        stream.kind, stream.host = Stream.Kind.USAGE, host
    elif provenance.FILE.fullmatch(path):
        stream.kind = Stream.Kind.PROVENANCE
    elif file := layout.rank_file(path):
        stream.kind = Stream.Kind.LOG if file.is_log else Stream.Kind.LINES
        stream.rank, stream.host, stream.pid = file.rank, file.host, file.pid
        stream.origin = sources.of_rank(file.rank)
    else:
        return None
    return stream

"""The portal's copies of logs and of TensorBoard's non-scalar records.

Bytes are written at the stream's `stored` position before the transaction that advances it, and
readers stop at that position. So a write that is repeated after a crash changes nothing. Records
are plain files, and logs are `segments`.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

from django.core.files.storage import default_storage
from django.template.defaultfilters import filesizeformat

from experiments import masking
from experiments.files import segments
from experiments.files.segments import Gap
from experiments.models import Stream

MAX_LOG_BYTES = 128 * 2**20  # on disk, for each rank. A quarter is for the log's start
MAX_RECORD_BYTES = 256 * 2**20  # for each event file
TAIL_BYTES = 64 * 2**10


def location(stream: Stream) -> Path:
    return Path(default_storage.path(f"streams/{stream.job.token}/{stream.pk}"))


def write(stream: Stream, data: bytes) -> bool:
    """Append, and advance `stream.stored`, which the caller saves. True if old text was dropped."""
    if not data:
        return False
    if stream.kind in Stream.LOGS:
        return _write_log(stream, data)
    path = location(stream)
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
        file.seek(stream.stored)
        file.write(data)
    stream.stored += len(data)
    return False


def finish_log(stream: Stream) -> None:
    if stream.stored % segments.SIZE >= segments.LEAST_COMPRESSED:
        _log(stream).compress(stream.stored)


def remove(stream: Stream) -> None:
    segments.remove(location(stream))


def read(stream: Stream, start: int = 0, limit: int | None = None) -> bytes:
    """Stops short at a gap in a log."""
    end = stream.stored if limit is None else min(stream.stored, start + limit)
    if end <= start:
        return b""
    if stream.kind in Stream.LOGS:
        return _log(stream).read(start, end)
    with suppress(FileNotFoundError), location(stream).open("rb") as file:
        file.seek(start)
        return file.read(end - start)
    return b""


def read_before(stream: Stream, end: int, limit: int) -> bytes:
    """The bytes of a log that end at `end`, back to a gap at most."""
    start = max(end - limit, 0)
    while start < end and start + len(data := read(stream, start, end - start)) < end:
        start = gap_at(stream, start + len(data)).end
    return data if start < end else b""


def log_tail(stream: Stream) -> bytes:
    """The last lines of a log, also of one that has passed its cap."""
    return bytes(stream.tail) or read_before(stream, stream.stored, TAIL_BYTES)


def log_parts(stream: Stream) -> Iterator[bytes | Gap]:
    """A whole log in order, a megabyte at a time."""
    offset = 0
    while offset < stream.stored:
        if data := read(stream, offset, segments.SIZE - offset % segments.SIZE):
            yield data
            offset += len(data)
        else:
            yield (gap := gap_at(stream, offset)._replace(start=offset))
            offset = gap.end


def gap_at(stream: Stream, offset: int) -> Gap:
    """For an offset below `stored` at which nothing can be read."""
    return _log(stream).gap_at(offset, stream.stored)


def first_gap(stream: Stream) -> Gap | None:
    return _log(stream).first_gap(stream.stored) if stream.stored > segments.SIZE else None


def gap_note(stream: Stream, gap: Gap) -> str:
    """Stands in for the missing text, on a line of its own."""
    return (
        f"\n[qboard does not keep {filesizeformat(gap.end - gap.start)} of this log here. "
        f"All of it is in {stream.remote_path} on the cluster.]\n"
    )


def _log(stream: Stream) -> segments.Log:
    return segments.Log(location(stream), partial(_read_unmasked_file, stream))


def _read_unmasked_file(stream: Stream, file: BinaryIO, start: int, end: int) -> bytes:
    """Version 0.1 stored logs as they were written, so those are masked as they are read."""
    margin = masking.LONGEST + masking.CONTEXT
    first = file.seek(max(start - margin, 0))
    data = file.read(end + margin - first)
    secrets = masking.secrets_of(stream.job.experiment)
    return masking.log(data, secrets, final=True)[start - first : end - first]


def _write_log(stream: Stream, data: bytes) -> bool:
    start, log, tail = stream.stored, _log(stream), bytes(stream.tail)
    if start and tail:  # version 0.1 stopped at its cap: go on from the last lines
        tail_start = stream.seen - stream.held - len(tail)
        overlap = max(start - tail_start, 0) if stream.seen > start else 0
        start, data, tail = max(start, tail_start), tail[overlap:] + data, b""
    log.write(start, data)
    end = start + len(data)
    has_grown = end // segments.SIZE > start // segments.SIZE
    is_trimmed = has_grown and log.trim(end, MAX_LOG_BYTES // 4, MAX_LOG_BYTES)
    stream.stored, stream.tail = end, tail
    return is_trimmed

"""The portal's copies of logs and of TensorBoard's non-scalar records.

Bytes are written at the stream's `stored` position before the transaction that advances it, and
readers stop at that position. So a write that is repeated after a crash changes nothing.
"""

import os
from pathlib import Path

from django.core.files.storage import default_storage

from experiments.models import Stream

MAX_LOG_BYTES = 64 * 2**20  # for each rank
MAX_RECORD_BYTES = 256 * 2**20  # for each event file
TAIL_BYTES = 64 * 2**10


def location(stream: Stream) -> Path:
    return Path(default_storage.path(f"streams/{stream.job.token}/{stream.pk}"))


def write(stream: Stream, data: bytes) -> None:
    """Append, and advance `stream.stored`, which the caller saves."""
    if not data:
        return
    path = location(stream)
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
        file.seek(stream.stored)
        file.write(data)
    stream.stored += len(data)


def read(stream: Stream, start: int = 0, limit: int | None = None) -> bytes:
    size = stream.stored - start if limit is None else min(stream.stored - start, limit)
    if size <= 0:
        return b""
    try:
        with location(stream).open("rb") as file:
            file.seek(start)
            return file.read(size)
    except FileNotFoundError:
        return b""


def log_tail(stream: Stream) -> bytes:
    """The last lines of a log, also of one that has passed its cap."""
    return bytes(stream.tail) or read(stream, max(stream.stored - TAIL_BYTES, 0))

"""Parse fetched bytes, then save points and file offsets in one transaction."""

import logging
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from django.utils import timezone

from clusters.models import Usage
from experiments import masking
from experiments.engine.ingest import (
    curves,
    journal,
    node_usage,
    parsing,
    provenance,
    read_budget,
    storing,
)
from experiments.engine.lease import Cycle
from experiments.metrics import recorded_settings
from experiments.models import Attempt, Job, Stream, changed_columns
from experiments.models.stream import digest
from experiments.readers import kinds, timeline
from experiments.readers.kinds import KINDS, Writing
from experiments.readers.points import Reading

FINGERPRINT = 64
BATCH = 500  # files and curves that are saved together
Kind = Stream.Kind

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Piece:
    stream: Stream
    data: bytes | None  # from the stream's fingerprint on; None if the file could not be read
    final: bool  # nothing more will come
    is_cut: bool = False  # and yet the exit record promised more
    more: bool = False  # the file goes on beyond this
    size: int = 0  # of the whole file, if that is known


_Readings = list[tuple[Piece, Reading]]


def ingest(cycle: Cycle, pieces: Sequence[Piece]) -> None:
    readings: _Readings = []
    for piece in pieces:
        try:
            if reading := _read(cycle, piece):
                readings.append((piece, reading))
        except Exception:  # the file store is full, say: its offset stays, so nothing is lost
            log.exception("Could not store %s", piece.stream.remote_path)
    if not readings:
        return
    with cycle.write():
        points = sum(_store(cycle, batch) for batch in _batches(readings))
        # Journals come last, as what they say overrides what was just saved of the streams.
        for piece, reading in readings:
            if piece.stream.kind == Kind.JOURNAL and reading.records:
                if not _apply(cycle, piece.stream.job, reading.records):
                    for line in reading.records.splitlines(keepends=True):
                        _apply(cycle, piece.stream.job, line)
                cycle.schedule_next(1)
    if points:
        Usage.add(cycle.cluster, points=points)


def _by_attempt(readings: _Readings) -> dict[Attempt | None, _Readings]:
    grouped = defaultdict(list)
    for piece, reading in readings:
        grouped[piece.stream.attempt].append((piece, reading))
    return grouped


def _batches(readings: _Readings) -> Iterator[_Readings]:
    """Each holds whole attempts, of one number."""
    by_number = defaultdict(list)
    for attempt, its in _by_attempt(readings).items():
        by_number[attempt.number if attempt else 0].append(its)
    for number in sorted(by_number):
        batch: _Readings = []
        size = 0
        for its in by_number[number]:
            if size >= BATCH:
                yield batch
                batch, size = [], 0
            batch += its
            size += sum(1 + len(reading.points) for _, reading in its)
        yield batch


def _store(cycle: Cycle, readings: _Readings) -> int:
    """What the database refuses together is tried attempt by attempt, and then file by file."""
    if (stored := _save(cycle, readings)) is not None:
        return stored
    if len(groups := _by_attempt(readings)) > 1:
        return sum(_store(cycle, its) for its in groups.values())
    return sum(_save_in_part(cycle, piece, reading) for piece, reading in readings)


def _save(cycle: Cycle, readings: _Readings) -> int | None:
    """Returns the number of points stored, or None, with the rows in memory as they were."""
    rewritten = [(piece.stream, piece.stream.rewritten) for piece, _ in readings]
    batch = {
        attempt: [(piece.stream, reading) for piece, reading in its]
        for attempt, its in _by_attempt(readings).items()
        if attempt
    }
    with cycle.isolate_errors(next(iter(batch)) if len(batch) == 1 else cycle.account) as work:
        stored = curves.save(batch)
        for piece, reading in readings:
            if reading.points:
                cycle.with_new_points.add(piece.stream.job.experiment_id)
            if piece.stream.kind == Kind.TIMELINE and piece.data:
                _save_timeline(piece.stream, piece.data)
            if piece.stream.kind == Kind.PROVENANCE and piece.data:
                provenance.save(piece.stream, piece.data)
            if piece.more:
                cycle.schedule_tail()
        samples = [(it.stream, read.records) for it, read in readings if read.records]
        node_usage.save([it for it in samples if it[0].kind == Kind.USAGE])
        changed_columns.save(piece.stream for piece, _ in readings)
    if not work.failed:
        return stored
    for stream, before in rewritten:
        stream.rewritten = before
    for attempt in batch:
        attempt.run.refresh_from_db()
    return None


def _save_in_part(cycle: Cycle, piece: Piece, reading: Reading) -> int:
    """Drop the points, then the reader state. The same bytes would be refused in every cycle."""
    stream = piece.stream
    warning = f"{_title(stream)}: Part of it could not be stored."
    bare = replace(piece, data=None), Reading(reading.consumed, {}, warnings=(warning,))
    for kept, state in ((piece, reading), reading.state), (bare, reading.state), (bare, {}):
        stream.reader_state = state
        if (stored := _save(cycle, [kept])) is not None:
            return stored
    return 0


def _apply(cycle: Cycle, job: Job, data: bytes) -> bool:
    with cycle.isolate_errors(job) as work:
        journal.apply(job, data)
    if work.failed:
        job.refresh_from_db()
    return not work.failed


def _read(cycle: Cycle, piece: Piece) -> Reading | None:
    """Advance the stream in memory. None means that there is nothing to save."""
    stream, fingerprint = piece.stream, bytes(piece.stream.fingerprint)
    if piece.data is None and not piece.final:
        return None
    if read_budget.is_read_whole(stream):
        return _read_whole(piece)
    known = (piece.data or b"")[: len(fingerprint)]
    if piece.data is not None and digest(known) != fingerprint:
        if stream.kind == Kind.JOURNAL:
            return None
        if stream.kind == Kind.USAGE:  # a second reading would count twice
            stream.is_done = True
            return Reading(0, {})
        cycle.schedule_tail()
        return _start_over(stream)
    data = (piece.data or known)[len(known) :]
    if 0 < stream.earlier_bytes - stream.offset < len(data):  # the rest is read in the next cycle
        data, piece = data[: stream.earlier_bytes - stream.offset], replace(piece, final=False)
        cycle.schedule_tail()
    began = time.thread_time()
    size, stored = stream.offset + len(data), storing.Stored(data)
    if stream.kind in Stream.LOGS:
        stored = storing.store_log(stream, data, final=piece.final)
        storing.decrypt_state(stream)
    data, warnings = stored.data, list(stored.warnings)
    reading = _parse(stream, data, final=piece.final)
    if kinds.is_rejected(reading.state):  # `discovery` opens it again if its size changes
        stream.seen, stream.is_done = max(size, piece.size), True
        stream.reader_state = reading.state
        return reading
    if piece.final and stream.kind in KINDS and KINDS[stream.kind].ends_every_line:
        is_torn = not (known + data).endswith(b"\n")
        reading = replace(reading, state=reading.state | {"suspect": is_torn})
    if reading.consumed >= read_budget.LEAST_READ // 2:
        stream.pace = (time.thread_time() - began) / reading.consumed
    warnings += [masking.message(text, stream.job.experiment) for text in reading.warnings]
    if stream.kind == Kind.EVENTS and stream.job.experiment.spec.tensorboard:
        warnings += storing.store_records(stream, reading.records)
    if piece.is_cut:
        warnings.append("The cluster holds less of it than the run wrote.")
    if size > stream.seen:
        stream.seen, stream.grew_at = size, timezone.now()
    if consumed := reading.consumed:
        last = data[max(consumed - FINGERPRINT, 0) : consumed]
        stream.fingerprint = digest((known + last)[-FINGERPRINT:])
    stream.offset += consumed
    stream.is_done = piece.final
    storing.set_state(
        stream, reading.state, has_credential=stored.has_credential, final=piece.final
    )
    titled = tuple(f"{_title(stream)}: {text}" for text in warnings)
    return replace(reading, state=stream.reader_state, warnings=titled)


def _parse(stream: Stream, data: bytes, *, final: bool) -> Reading:
    try:
        reading = parsing.parse(stream, data, final=final)
    except Exception:
        log.exception("Could not read %s", stream.remote_path)
        return Reading(len(data), {}, warnings=("Part of it could not be read.",))
    if reading.settings:
        recorded_settings.add(stream, reading.settings)
    return reading


def _read_whole(piece: Piece) -> Reading:
    """For a file that is replaced instead of appended to. Its offset stays 0."""
    stream, data = piece.stream, piece.data or b""
    stream.seen, stream.is_done, stream.grew_at = len(data), piece.final, timezone.now()
    if len(data) >= (largest := read_budget.largest(stream)):
        stream.is_done = True
        reading = Reading(0, {}, warnings=(f"It is over {largest >> 20} MB, and is not read.",))
    else:
        reading = _parse(stream, data, final=piece.final)
    titled = tuple(f"{_title(stream)}: {text}" for text in reading.warnings)
    return replace(reading, state={}, warnings=titled)


def _start_over(stream: Stream) -> Reading:
    stream.offset = stream.seen = stream.held = stream.earlier_bytes = 0
    stream.fingerprint, stream.reader_state, stream.rewritten = b"", {}, []
    stream.encrypted_lines = ""
    if stream.kind in KINDS and KINDS[stream.kind].writing is Writing.REWRITTEN:
        return Reading(0, {})
    warning = "It was overwritten, so it is read again from its start. Append to it instead."
    return Reading(0, {}, warnings=(f"{_title(stream)}: {warning}",))


def _save_timeline(stream: Stream, data: bytes) -> None:
    if summary := timeline.parse_summary(data):
        Attempt.objects.filter(pk=stream.attempt_id or 0).update(timeline=summary)


def _title(stream: Stream) -> str:
    if stream.kind == Kind.LOG:
        return f"The log of rank {stream.rank}"
    return f"QBOARD_METRICS of rank {stream.rank}" if stream.kind == Kind.LINES else stream.path

"""Whether all that an attempt reported has been read. If not, its last values may be old ones."""

from collections.abc import Collection, Sequence
from datetime import datetime

from experiments import objective
from experiments.engine.ingest import discovery
from experiments.engine.ingest.pipeline import Piece
from experiments.engine.lease import Cycle
from experiments.models import Attempt, Stream
from experiments.readers.kinds import KINDS, Writing
from experiments.readers.patterns import PatternMatcher, compile_pattern

BLOCK = 4096  # a full disk cuts a file at a multiple of this

# A snapshot is deleted along with its checkpoint, and a later one holds the same points.
_GROWING = [kind.name for kind in KINDS.values() if kind.writing is not Writing.SNAPSHOT]
_UNWRITTEN = "could not be written in full: the disk or the quota may have been full."
_ENDED_ON_FULL_DISK = "may lack its end: the disk or the quota was full when the program ended."
_NOT_EXPORTED = "It could not be read. That takes python3 with sqlite3 on the login node."
_DELETED = "was deleted or cut before it was read."


def note_missing(cycle: Cycle, pieces: Sequence[Piece]) -> None:
    """Record with its attempt each file that is gone, or is shorter than its exit record says."""
    for piece in pieces:
        stream = piece.stream
        is_gone = piece.final and piece.data is None and stream.final_size is None
        if stream.kind not in _GROWING:
            continue
        is_cut = piece.is_cut and (not KINDS[stream.kind].broad_globs or _gave_points(stream))
        if is_cut or (is_gone and _is_missed(stream)):
            with cycle.write():
                attempt = Attempt.objects.filter(pk=stream.attempt_id or 0, failure="")
                attempt.update(failure="deleted", failure_detail=stream.path)


def abandon_export(cycle: Cycle, stream: Stream, now: datetime) -> bool:
    """Whether to stop waiting for a database's last export, which has failed so far."""
    attempt = stream.attempt
    if not (attempt and attempt.end_seen_at):
        return False
    if now - max(attempt.end_seen_at, stream.found_at) <= cycle.grace:
        return False
    with cycle.write():
        attempt.run.warn([f"{stream.path}: {_NOT_EXPORTED}"])
        if _gave_points(stream):
            unfailed = Attempt.objects.filter(pk=attempt.pk, failure="")
            unfailed.update(failure="deleted", failure_detail=stream.path)
    return True


def lost_output(attempt: Attempt) -> str:
    """What is missing and why, or empty text."""
    if attempt.failure == "unwritten" and attempt.failure_detail:
        return f"{attempt.failure_detail} {_ENDED_ON_FULL_DISK}"
    if attempt.failure in ("unwritten", "deleted"):
        cause = _UNWRITTEN if attempt.failure == "unwritten" else _DELETED
        return f"{attempt.failure_detail or 'Its output'} {cause}"
    for stream in attempt.streams.filter(kind__in=_GROWING):
        if stream.rewritten == [] and _gave_points(stream):  # emptied, and not written again
            return f"{stream.path} {_DELETED}"
        if _is_torn(stream):
            return f"{stream.path} {_UNWRITTEN}"
        for pattern in stream.reader_state.get("switched_off", ()):
            if _may_give_objective(attempt, stream, _tags(pattern)):
                return f"The pattern {pattern[:60]} was too slow, and was switched off."
    return _unread_files(attempt)


def _unread_files(attempt: Attempt) -> str:
    """Beyond the cap on files, a curve whose script opens a new file each epoch lacks its end."""
    for kind in KINDS.values():
        if (warning := discovery.too_many(kind)) in attempt.run.warnings:
            streams = attempt.streams.filter(kind=kind.name)
            unranked = streams.filter(rank=None).last()
            is_full = streams.count() >= kind.max_files  # the warning may be an earlier attempt's
            if is_full and unranked and _may_give_objective(attempt, unranked, None):
                return warning
    return ""


def _may_give_objective(attempt: Attempt, stream: Stream, tags: Collection[str] | None) -> bool:
    """By the curves that files of this kind have given, or only by those with these tags."""
    series = attempt.run.series.filter(kind=KINDS[stream.kind].series_kind, attempt=attempt.number)
    wanted = attempt.job.experiment.spec.objective
    return any(
        (tags is None or tag in tags) and objective.might_need(wanted, tag, origin)
        for tag, origin in series.values_list("tag", "origin")
    )


def _tags(pattern: str) -> set[str]:
    of_example = PatternMatcher([pattern], (), lambda _kind, _text: None).example_tags()
    return {*of_example, *compile_pattern(pattern).groupindex}


def _is_missed(stream: Stream) -> bool:
    """A file that was only moved is read under its new path."""
    name = stream.path.rpartition("/")[2]
    moved = Stream.objects.filter(attempt=stream.attempt_id, path__endswith=name)
    return _gave_points(stream) and not moved.exclude(final_size=None).exists()


def _gave_points(stream: Stream) -> bool:
    assert stream.attempt
    kind, attempt = KINDS[stream.kind].series_kind, stream.attempt
    return attempt.run.series.filter(
        kind=kind, origin=stream.origin, attempt=attempt.number
    ).exists()


def _is_torn(stream: Stream) -> bool:
    """The program may have made room again before it ended, so that the job saw no full disk."""
    if not stream.seen or stream.seen % BLOCK:
        return False
    return bool(stream.reader_state.get("suspect"))  # it ends inside a record or a line

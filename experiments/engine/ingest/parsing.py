"""Call a stream's reader, with what the portal knows of the run."""

import time
from dataclasses import replace
from functools import cache
from typing import Any

from experiments import objective
from experiments.engine.ingest import curves
from experiments.jobscript import batch
from experiments.models import Job, Stream
from experiments.readers import kinds
from experiments.readers.kinds import KINDS, ReadOptions, State
from experiments.readers.points import Reading
from experiments.readers.printed.labels import ANY_RANKS, PossibleRanks, possible_ranks


def parse(stream: Stream, data: bytes, *, final: bool) -> Reading:
    """`data` starts at the stream's offset."""
    if stream.kind in (Stream.Kind.JOURNAL, Stream.Kind.USAGE):
        whole = data[: data.rfind(b"\n") + 1]
        return Reading(len(whole) or len(data) * (len(data) > 2**22), {}, records=whole)
    if stream.kind not in KINDS:
        return Reading(len(data), {})
    if stream.offset < stream.earlier_bytes:  # only its header is of use
        reading = read(stream, data, stream.reader_state, now=0, final=False)
        return Reading(len(data), kinds.without_curves(reading.state) | first_state(stream))
    state = stream.reader_state or first_state(stream)
    reading = read(stream, data, state, now=_now(stream), final=final)
    return replace(reading, warnings=()) if kinds.is_rejected(reading.state) else reading


def read(stream: Stream, data: bytes, state: State, *, now: float, final: bool) -> Reading:
    experiment = stream.job.experiment
    spec, resources = experiment.spec, experiment.site["run"]

    @cache
    def priority(tag: str) -> int:
        asked = spec.objective, tag, stream.origin
        return objective.might_need(*asked) + objective.is_likely(*asked)

    count = resources["nodes"] * resources["ranks_per_node"]
    ranks = possible_ranks(spec.command or "", stream.rank or 0, count)
    if spec.script:
        ranks = PossibleRanks(are_labelled=batch.labels_ranks(spec, resources))
    options = ReadOptions(
        stream.path,
        now,
        final,
        priority,
        ended_normally=final and _ended_normally(stream, stream.offset + len(data)),
        patterns=tuple(spec.metrics.patterns),
        formats=spec.metrics.logs,
        ranks=ranks if experiment.is_submitted else ANY_RANKS,
    )
    return KINDS[stream.kind].read(data, state, options)


def first_state(stream: Stream) -> dict[str, Any]:
    """A file that resumes another takes over its step counts, so that the curves run on."""
    attempt, kind = stream.attempt, KINDS[stream.kind]
    if not attempt:
        return {}
    resumes = curves.resumes_previous_attempt(attempt)
    if not (resumes or kind.resumes_within_attempt):
        return {}
    alike = Stream.objects.filter(kind=stream.kind, origin=stream.origin, offset__gt=0)
    if attempt.number == attempt.run.first_attempt:
        earlier = alike.filter(attempt__run=attempt.run.continues_id or 0)
    else:
        earlier = alike.filter(attempt__run=attempt.run_id, attempt__number__lt=attempt.number)
    earlier = earlier if resumes else alike.none()
    if kind.resumes_within_attempt:
        earlier |= alike.filter(attempt=attempt, pk__lt=stream.pk)
    elif stream.tracker_run:  # one file for each metric
        earlier = earlier.filter(path__endswith=stream.path.rpartition(stream.tracker_run)[2])
    state, owner = earlier.values_list("reader_state", "attempt").last() or (None, None)
    return kind.resumed_state(state) | {"is_later_attempt": owner != attempt.pk} if state else {}


def _now(stream: Stream) -> float:
    """The time of a point that has none. An imported one gets its folder's."""
    attempt = stream.attempt
    if stream.job.tracking == Job.Tracking.NONE and attempt and attempt.ended_at:
        return attempt.ended_at.timestamp()
    return time.time()


def _ended_normally(stream: Stream, size: int) -> bool:
    attempt = stream.attempt
    if stream.job.tracking == Job.Tracking.NONE:  # no exit code; a buffer cuts a file at a block
        return size % 4096 != 0
    if not attempt or size < (stream.final_size or 0):
        return False
    return attempt.exit_code == 0 and not attempt.signal and not attempt.failure

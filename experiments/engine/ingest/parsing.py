"""Choose the reader for a stream, and give it what the portal knows of the run."""

import time
from functools import cache
from typing import Any

from experiments import objective
from experiments.engine.ingest import curves
from experiments.models import Stream
from experiments.readers import events, lines, printed, restarts
from experiments.readers.points import Reading
from experiments.readers.printed.labels import possible_ranks

Kind = Stream.Kind


def parse(stream: Stream, data: bytes, *, final: bool) -> Reading:
    if stream.kind == Kind.JOURNAL:
        whole = data[: data.rfind(b"\n") + 1]
        return Reading(len(whole) or len(data) * (len(data) > 2**22), {}, records=whole)
    if stream.kind not in (Kind.LINES, Kind.EVENTS, Kind.LOG):
        return Reading(len(data), {})
    experiment = stream.job.experiment
    state, now = stream.reader_state or _first_state(stream), time.time()

    @cache
    def priority(tag: str) -> int:
        asked = experiment.spec.objective, tag, stream.origin
        return objective.might_need(*asked) + objective.is_likely(*asked)

    if stream.kind != Kind.LOG:
        read = lines.read if stream.kind == Kind.LINES else events.read
        return read(data, state, now=now, final=final, priority=priority)
    resources = experiment.site["run"]
    count = resources["nodes"] * resources["ranks_per_node"]
    return printed.read(
        data,
        state,
        now=now,
        final=final,
        priority=priority,
        patterns=experiment.spec.metrics.patterns,
        formats=experiment.spec.metrics.logs,
        ranks=possible_ranks(experiment.spec.command or "", stream.rank or 0, count),
        ended_normally=final and _ended_normally(stream, stream.offset + len(data)),
    )


def _first_state(stream: Stream) -> dict[str, Any]:
    """Steps that start again each epoch run on from where the attempt before left off."""
    attempt = stream.attempt
    if not attempt or not curves.resumes_previous_attempt(attempt):
        return {}
    earlier = Stream.objects.filter(
        attempt__run=attempt.run_id,
        attempt__number__lt=attempt.number,
        kind=stream.kind,
        origin=stream.origin,
        offset__gt=0,
    )
    return restarts.resumed_state(earlier.values_list("reader_state", flat=True).last() or {})


def _ended_normally(stream: Stream, size: int) -> bool:
    attempt = stream.attempt
    if not attempt or size < (stream.final_size or 0):
        return False
    return attempt.exit_code == 0 and not attempt.signal and not attempt.failure

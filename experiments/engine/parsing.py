"""Choose the reader for a stream, and give it what the portal knows of the run."""

import time

from experiments.models import Stream
from experiments.readers import events, lines, printed
from experiments.readers.points import Reading

Kind = Stream.Kind


def parse(stream: Stream, data: bytes, *, final: bool) -> Reading:
    state, now = stream.reader_state, time.time()
    if stream.kind == Kind.LINES:
        return lines.read(data, state, now=now, final=final)
    if stream.kind == Kind.EVENTS:
        return events.read(data, state, now=now, final=final)
    if stream.kind == Kind.LOG:
        wanted = stream.job.experiment.spec.metrics
        return printed.read(
            data, state, now=now, final=final, patterns=wanted.patterns, formats=wanted.logs
        )
    if stream.kind == Kind.JOURNAL:
        whole = data[: data.rfind(b"\n") + 1]
        return Reading(len(whole) or len(data) * (len(data) > 2**22), {}, records=whole)
    return Reading(len(data), {})

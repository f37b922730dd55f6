"""Add the points of one attempt's files to its run's series."""

import math
from collections.abc import Sequence

from experiments import objective
from experiments.diagnosis import is_loss
from experiments.metrics import echoes, sources, store
from experiments.metrics.points import MAX_TAGS, Reading
from experiments.models import Attempt, Series, Stream
from experiments.states import Reason

MAX_SERIES = 5 * MAX_TAGS  # of one run, over all its sources

_KINDS = {
    Stream.Kind.LOG: Series.Kind.PRINTED,
    Stream.Kind.LINES: Series.Kind.LINES,
    Stream.Kind.EVENTS: Series.Kind.EVENTS,
}


def save(attempt: Attempt, readings: Sequence[tuple[Stream, Reading]]) -> bool:
    """Returns whether there were any points."""
    run = attempt.run
    run.warn(warning for _, reading in readings for warning in reading.warnings)
    for stream, reading in readings:
        if reading.result is not None and (stream.rank == 0 or not run.printed_result):
            run.printed_result = repr(reading.result)
            run.save(update_fields=["printed_result"])
    if not any(reading.points for _, reading in readings):
        return False
    known = {(one.kind, one.origin, one.tag): one for one in run.series.all()}
    young: set[int] = set()
    for stream, reading in readings:
        _append(attempt, stream, reading, known, young)
    if young:
        echoes.hide(list(known.values()), young)
    if attempt.job.experiment.spec.metrics.stop_on_nan:
        for one in known.values():
            if one.attempt == attempt.number and is_loss(one.tag) and not math.isfinite(one.last):
                run.stop(Reason.NAN, f"{one.tag} is {one.last} at step {one.last_step}.")
    return True


def _append(
    attempt: Attempt,
    stream: Stream,
    reading: Reading,
    known: dict[tuple[str, str, str], Series],
    young: set[int],
) -> None:
    spec = attempt.job.experiment.spec
    for key, points in reading.points.items():
        source, kind = sources.source_of(stream, key), _KINDS[Stream.Kind(stream.kind)]
        needed = objective.might_need(spec.objective, key.tag, source.origin)
        watched = spec.metrics.stop_on_nan and is_loss(key.tag)
        if not len(points) or not (spec.tensorboard or needed or watched):
            continue
        series = known.get((kind, source.origin, key.tag))
        if series is None:
            if len(known) >= MAX_SERIES and not (needed and len(known) < 2 * MAX_SERIES):
                attempt.run.warn([f"Only the first {MAX_SERIES:,} curves of a run are kept."])
                continue
            series = known[kind, source.origin, key.tag] = Series.objects.create(
                run=attempt.run,
                kind=kind,
                origin=source.origin,
                tag=key.tag,
                hidden=not spec.tensorboard,
            )
        if attempt.number >= series.attempt:
            series.source, series.node, series.rank = source.name, source.node, source.rank
        if series.count < store.CHUNK_POINTS:
            young.add(series.pk)
        restart = stream.rewritten is not None and series.pk not in stream.rewritten
        if restart:
            stream.rewritten = [*(stream.rewritten or []), series.pk]
        store.append(series, points, attempt=attempt.number, host=stream.host, restart=restart)

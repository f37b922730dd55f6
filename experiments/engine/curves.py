"""Add the points of one attempt's files to its run's series."""

import math
from collections.abc import Sequence

from experiments import objective
from experiments.diagnosis import is_loss
from experiments.metrics import chunks, echoes, sources, store
from experiments.metrics.points import MAX_TAGS, Key, Points, Reading
from experiments.metrics.readers.collector import MAX_STEP
from experiments.models import Attempt, Series, Stream
from experiments.states import Reason

MAX_SERIES = 5 * MAX_TAGS  # of one run, over all its sources

_Known = dict[tuple[str, str, str], Series]  # by kind, origin and tag

_UNFINISHED = (Reason.CONTINUATION, Reason.RETRY, Reason.REQUEUED, Reason.CUT_OFF)
_KINDS = {
    Stream.Kind.LOG: Series.Kind.PRINTED,
    Stream.Kind.LINES: Series.Kind.LINES,
    Stream.Kind.EVENTS: Series.Kind.EVENTS,
}


def save(attempt: Attempt, readings: Sequence[tuple[Stream, Reading]]) -> int:
    """Returns the number of points stored."""
    run = attempt.run
    run.warn(warning for _, reading in readings for warning in reading.warnings)
    for stream, reading in readings:
        if reading.result is not None and (stream.rank == 0 or not run.printed_result):
            run.printed_result = repr(reading.result)
            run.save(update_fields=["printed_result"])
    spec = attempt.job.experiment.spec
    measured = any(reading.points for _, reading in readings)
    ended = any(stream.is_done for stream, _ in readings)
    if not (measured or ended):
        return 0
    known = {(one.kind, one.origin, one.tag): one for one in run.series.all()}
    stored, due = _append(attempt, readings, known)
    if spec.tensorboard and (due or ended):
        echoes.review(list(known.values()), due, ended=ended)
    if spec.metrics.stop_on_nan:
        for one in known.values():
            if one.attempt == attempt.number and is_loss(one.tag) and not math.isfinite(one.last):
                run.stop(Reason.NAN, f"{one.tag} is {one.last} at step {one.last_step}.")
    return stored


def _append(
    attempt: Attempt, readings: Sequence[tuple[Stream, Reading]], known: _Known
) -> tuple[int, set[int]]:
    """Returns the number of points, and the ids of the series to look at for echoes."""
    found = [
        (stream, series, points, key in reading.counted)
        for stream, reading in readings
        for key, points in reading.points.items()
        if len(points) and (series := _series(attempt, stream, key, known))
    ]
    Series.objects.bulk_create([one for one in known.values() if not one.pk], chunks.BATCH)
    additions, before = [], {}
    follows = any(counted for *_, counted in found) and _follows_on(attempt)
    for stream, series, points, counted in found:
        if counted and follows:
            points = _run_on(attempt, stream, series, points)
        restart = stream.rewritten is not None and series.pk not in stream.rewritten
        if restart:
            stream.rewritten = [*(stream.rewritten or []), series.pk]
        before[series] = 0 if restart or attempt.number != series.attempt else series.count
        additions.append(store.Addition(series, points, stream.host, restart))
    store.append_many(additions, attempt.number)
    due = {series.pk for series, count in before.items() if echoes.is_due(count, series.count)}
    return sum(len(one.points) for one in additions), due


def _follows_on(attempt: Attempt) -> bool:
    """It takes up where the attempt before left off, unlike a rerun."""
    before = attempt.run.attempts.filter(number=attempt.number - 1, outcome__in=_UNFINISHED)
    return attempt.number > 1 and before.exists()


def _run_on(attempt: Attempt, stream: Stream, series: Series, points: Points) -> Points:
    """Each attempt's file is counted from 1, which would supersede the whole curve so far."""
    if series.count and series.attempt < attempt.number:
        stream.shifts[str(series.pk)] = min(max(series.last_step, 0), MAX_STEP // 2)
    points = points.copy()
    points["step"] += stream.shifts.get(str(series.pk), 0)
    return points


def _series(attempt: Attempt, stream: Stream, key: Key, known: _Known) -> Series | None:
    """The series for these points, which is unsaved if it is new; None if they are not kept."""
    spec = attempt.job.experiment.spec
    source, kind = sources.source_of(stream, key), _KINDS[Stream.Kind(stream.kind)]
    series = known.get((kind, source.origin, key.tag))
    if series is None:
        needed = objective.might_need(spec.objective, key.tag, source.origin)
        if not (spec.tensorboard or needed or (spec.metrics.stop_on_nan and is_loss(key.tag))):
            return None
        if len(known) >= (2 * MAX_SERIES if needed else MAX_SERIES):
            attempt.run.warn([f"Only the first {MAX_SERIES:,} curves of a run are kept."])
            return None
        series = known[kind, source.origin, key.tag] = Series(
            run=attempt.run,
            kind=kind,
            origin=source.origin,
            tag=key.tag,
            hidden=not spec.tensorboard,
        )
    if attempt.number >= series.attempt:
        series.source, series.node, series.rank = source.name, source.node, source.rank
    return series

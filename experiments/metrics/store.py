"""The chunk store: appending to a series, and reading it back."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from django.db.models import Max, Min, Model, QuerySet

from experiments.metrics.encoding import decode, encode
from experiments.metrics.points import POINT, Points
from experiments.models import Chunk, Series

CHUNK_POINTS = 4096
BATCH = 500  # rows in one statement

_Row = TypeVar("_Row", bound=Model)


class Addition(NamedTuple):
    series: Series
    points: Points
    host: str
    restart: bool = False


def visible(run_ids: Iterable[int]) -> QuerySet[Series]:
    """The curves that these runs show."""
    return Series.objects.filter(run_id__in=run_ids, hidden=False, count__gt=0)


def read(series: Series, low: int | None = None, high: int | None = None) -> Points:
    """In order of step, from `low` to `high` inclusive."""
    return read_many([series], low, high)[series.pk]


def read_many(
    many: Iterable[Series], low: int | None = None, high: int | None = None
) -> dict[int, Points]:
    ids = [series.pk for series in many]
    chunks = Chunk.objects.filter(series_id__in=ids, superseded=False)
    if low is not None:
        chunks = chunks.filter(high_step__gte=low)
    if high is not None:
        chunks = chunks.filter(low_step__lte=high)
    parts = defaultdict(list)
    for series_id, data in chunks.values_list("series_id", "data"):
        parts[series_id].append(decode(data))
    return {pk: _between(_joined(parts[pk]), low, high) for pk in ids}


def append(
    series: Series, points: Points, *, attempt: int, host: str, restart: bool = False
) -> None:
    append_many([Addition(series, points, host, restart)], attempt)


def append_many(additions: Sequence[Addition], attempt: int) -> None:
    """Add points and save the series. Call it in the transaction that saves the files' offsets.

    Where steps overlap, the later attempt wins, as does a file that was written anew (`restart`).
    The points that lose are kept, but no longer read.
    """
    if not additions:
        return
    winners = [one._replace(points=_settle_overlap(one, attempt)) for one in additions]
    _write(winners, attempt)
    for series, points, *_ in winners:
        _summarise(series, points)
        series.attempt = max(series.attempt, attempt)
    _save_all(Series, list(dict.fromkeys(one.series for one in winners)))


def _settle_overlap(addition: Addition, attempt: int) -> Points:
    series, points, host, restart = addition
    if attempt < series.attempt:  # an earlier attempt's output, read late
        later = series.chunks.filter(attempt__gt=attempt).aggregate(step=Min("low_step"))["step"]
        beaten = points["step"] >= later
        _write([Addition(series, points[beaten], host)], attempt, superseded=True)
        points = points[~beaten]
    elif series.count and (restart or attempt > series.attempt):
        _supersede(series, int(points["step"].min()))
    return points


def _write(additions: Sequence[Addition], attempt: int, *, superseded: bool = False) -> None:
    parts = defaultdict(list)
    for series, points, host, _ in additions:
        if len(points):
            parts[series.pk, host].append(points)
    alike = Chunk.objects.filter(
        series__in={pk for pk, _ in parts}, attempt=attempt, superseded=superseded
    )
    last = alike.order_by().values("series", "host").annotate(last=Max("id")).values("last")
    # Filling these up first means that small appends leave no small chunks.
    tails = {
        (chunk.series_id, chunk.host): chunk
        for chunk in Chunk.objects.filter(pk__in=last, count__lt=CHUNK_POINTS)
    }
    filled, new = [], []
    for (pk, host), arrays in parts.items():
        points = np.concatenate(arrays)
        if tail := tails.get((pk, host)):
            room = CHUNK_POINTS - tail.count
            filled.append(_fill(tail, np.concatenate([decode(tail.data), points[:room]])))
            points = points[room:]
        for start in range(0, len(points), CHUNK_POINTS):
            chunk = Chunk(series_id=pk, attempt=attempt, host=host, superseded=superseded)
            new.append(_fill(chunk, points[start : start + CHUNK_POINTS]))
    _save_all(Chunk, filled)
    Chunk.objects.bulk_create(new, batch_size=BATCH)


def _save_all(model: type[_Row], rows: Sequence[_Row]) -> None:
    """An upsert is many times quicker than `bulk_update`, which builds a CASE for each field."""
    fields = [field.name for field in model._meta.fields if not field.primary_key]
    model._default_manager.bulk_create(
        rows, BATCH, update_conflicts=True, update_fields=fields, unique_fields=["id"]
    )


def _fill(chunk: Chunk, points: Points) -> Chunk:
    chunk.count, chunk.data = len(points), encode(points)
    chunk.low_step, chunk.high_step = int(points["step"].min()), int(points["step"].max())
    return chunk


def _supersede(series: Series, step: int) -> None:
    live = series.chunks.filter(superseded=False)
    live.filter(low_step__gte=step).update(superseded=True)
    for chunk in live.filter(high_step__gte=step):
        points = decode(chunk.data)
        beaten = points["step"] >= step
        _fill(chunk, points[~beaten]).save()
        _write([Addition(series, points[beaten], chunk.host)], chunk.attempt, superseded=True)
    series.count, series.low, series.high, series.first_nonfinite_step = 0, None, None, None
    _summarise(series, read(series))


def _summarise(series: Series, points: Points) -> None:
    if not len(points):
        return
    steps, values = points["step"], points["value"]
    first = points[steps.argmin()]
    last = points[len(steps) - 1 - steps[::-1].argmax()]
    if not series.count or first["step"] < series.first_step:
        series.first_step, series.first_time = int(first["step"]), float(first["time"])
    if not series.count or last["step"] >= series.last_step:
        series.last_step, series.last_time = int(last["step"]), float(last["time"])
        series.last_text = repr(float(last["value"]))
        series.last_value = series.last if np.isfinite(series.last) else None
    series.count += len(points)
    finite = np.isfinite(values)
    if finite.any():
        low, high = float(values[finite].min()), float(values[finite].max())
        series.low = low if series.low is None else min(series.low, low)
        series.high = high if series.high is None else max(series.high, high)
    if not finite.all():
        step, known = int(steps[~finite].min()), series.first_nonfinite_step
        series.first_nonfinite_step = step if known is None else min(known, step)


def _joined(parts: list[Points]) -> Points:
    points = np.concatenate(parts) if parts else np.empty(0, POINT)
    steps = points["step"]
    return points[steps.argsort(kind="stable")] if (steps[1:] < steps[:-1]).any() else points


def _between(points: Points, low: int | None, high: int | None) -> Points:
    start = None if low is None else points["step"].searchsorted(low, "left")
    stop = None if high is None else points["step"].searchsorted(high, "right")
    return points[start:stop]

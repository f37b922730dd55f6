"""The chunk store: appending to a series, and reading it back."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from django.db.models import Min, QuerySet, Sum

from experiments.metrics import chunk_summaries, chunks
from experiments.metrics.encoding import decode
from experiments.models import Series, changed_columns
from experiments.readers.points import Points, joined, ordered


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
    parts = defaultdict(list)
    for _, pk, data in sorted(chunks.live(ids, low, high).values_list("id", "series", "data")):
        parts[pk].append(decode(data))
    return {pk: ordered(joined(parts.pop(pk, ())), low, high) for pk in ids}


def read_start(series: Series, count: int) -> Points:
    """About the first `count` points that were written, in order of step."""
    first = chunks.live([series.pk]).order_by("id").values("id")[: -(-count // chunks.FULL)]
    rows = series.chunks.filter(pk__in=first).values_list("data", flat=True)
    return ordered(joined(map(decode, rows)))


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
    winners = [one._replace(points=_resolve_overlap(one, attempt)) for one in additions]
    chunks.extend([(one.series.pk, one.host, one.points) for one in winners], attempt)
    for series, points, *_ in winners:
        _summarise(series, points)
        series.attempt = max(series.attempt, attempt)
    changed_columns.save(dict.fromkeys(one.series for one in winners))


def _resolve_overlap(addition: Addition, attempt: int) -> Points:
    series, points, host, restart = addition
    if attempt < series.attempt:  # an earlier attempt's output, read late
        later = series.chunks.filter(attempt__gt=attempt).aggregate(step=Min("low_step"))["step"]
        superseded = points["step"] >= later
        chunks.extend([(series.pk, host, points[superseded])], attempt, superseded=True)
        points = points[~superseded]
    elif series.count and (restart or attempt > series.attempt):
        _supersede(series, int(points["step"].min()))
    return points


def _supersede(series: Series, step: int) -> None:
    if step > series.last_step:
        return
    chunks.supersede_from(series.pk, step)
    nonfinite = series.first_nonfinite_step
    series.count, series.low, series.high = 0, None, None
    _summarise(series, chunk_summaries.extremes(series))
    series.count = chunks.live([series.pk]).aggregate(all=Sum("count"))["all"] or 0
    series.first_nonfinite_step = nonfinite if nonfinite is not None and nonfinite < step else None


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

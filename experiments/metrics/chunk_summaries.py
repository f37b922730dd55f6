"""A chart of a long series, from the summaries that are kept with its chunks.

A full chunk has an `outline`, with the lowest and highest point of every 128, and its `extremes`.
Both are real points, as plain `POINT` records, and include its ends and a NaN if it has one. A
chart takes the coarsest that is finer than its own stretches, and decodes only the chunks that are
not full or that its range cuts.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from django.db.models import Count, Q, Value

from experiments.metrics import chunks, downsampling
from experiments.metrics.encoding import decode
from experiments.models import Chunk, Series
from experiments.readers.points import POINT, Points, ordered

_STRETCHES = {"extremes": 1, "outline": chunks.STRETCHES}  # in a full chunk, the coarsest first


def read(
    many: Sequence[Series], limit: int, low: int | None = None, high: int | None = None
) -> dict[int, Points]:
    """At most `limit` points of each series in the range, chosen as `downsample` does."""
    full = {series.pk: series.count // chunks.FULL for series in many}
    if (low, high) != (None, None):
        long = [pk for pk, count in full.items() if _column(count, limit)]
        inside = chunks.live(long, low, high).filter(_whole(low, high))
        full = dict.fromkeys(full, 0) | dict(inside.values_list("series").annotate(Count("id")))
    by_column = defaultdict(list)
    for pk, count in full.items():
        by_column[_column(count, limit)].append(pk)
    return {
        pk: downsampling.downsample(points, limit)
        for column, ids in by_column.items()
        for pk, points in _gather(ids, column, low, high).items()
    }


def extremes(series: Series) -> Points:
    """A few of its points, with its first, last, lowest and highest among them."""
    return _gather([series.pk], "extremes", None, None)[series.pk]


def points_in_memory(series: Series, limit: int) -> int:
    """About the most points that `read` holds for it, whatever the range."""
    return min(series.count, (limit // chunks.STRETCHES + 3) * chunks.FULL)


def _column(full_chunks: int, limit: int) -> str | None:
    """A chart has `limit` / 2 stretches, and each should be made of two or more."""
    return next((name for name, each in _STRETCHES.items() if full_chunks * each >= limit), None)


def _whole(low: int | None, high: int | None) -> Q:
    whole = Q(count=chunks.FULL)
    if low is not None:
        whole &= Q(low_step__gte=low)
    return whole if high is None else whole & Q(high_step__lte=high)


def _gather(
    ids: list[int], column: str | None, low: int | None, high: int | None
) -> dict[int, Points]:
    """Without `column`, every point in the range."""
    reaching = chunks.live(ids, low, high)
    rows: list[tuple[int, int, bytes]] = []
    if column:
        # One statement, so that a chunk which fills up meanwhile is neither missed nor read twice.
        whole = _whole(low, high)
        summaries = reaching.filter(whole).values_list("id", "series", column, "count")
        rest = Chunk.objects.filter(pk__in=reaching.exclude(whole).values("id")).order_by()
        found = summaries.union(rest.values_list("id", "series", "data", Value(0)), all=True)
    else:
        found = reaching.values_list("id", "series", "data", Value(0))
    for id_, pk, data, is_summary in found:
        if not is_summary:
            points = ordered(decode(data), low, high)
            if column:  # as dense as its neighbours, since downsampling goes by position
                points = chunks.summarise(
                    points, -(-len(points) * _STRETCHES[column] // chunks.FULL)
                )
            data = points.tobytes()
        rows.append((id_, pk, data))
    parts = defaultdict(list)
    for _, pk, data in sorted(rows):
        parts[pk].append(data)
    return {pk: ordered(np.frombuffer(b"".join(parts[pk]), POINT)) for pk in ids}

"""Packing a series' points into rows.

For each attempt and host, all chunks are full but the last two, which are open. The very last is
short, so that an append rewrites little; when it outgrows that, it is merged into the one before.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import TypeVar

from django.db.models import Model, QuerySet

from experiments.metrics.downsampling import downsample
from experiments.metrics.encoding import decode, encode, encode_many
from experiments.models import Chunk, changed_columns
from experiments.readers.points import Points, joined, ordered

FULL = 4096  # points
SHORT = 128
STRETCHES = 32  # in a full chunk's outline
BATCH = 500  # rows in one statement

_Row = TypeVar("_Row", bound=Model)
_Key = tuple[int, str]  # series and host


def live(ids: Collection[int], low: int | None = None, high: int | None = None) -> QuerySet[Chunk]:
    """Those of these series that reach into the range, in no order."""
    found = Chunk.objects.filter(series_id__in=ids, superseded=False).order_by()
    if low is not None:
        found = found.filter(high_step__gte=low)
    return found if high is None else found.filter(low_step__lte=high)


def summarise(points: Points, stretches: int) -> Points:
    """Of points in order: the ends, the extremes, and each stretch's lowest and highest."""
    return downsample(points, 4 + 2 * stretches)


def extend(
    additions: Iterable[tuple[int, str, Points]], attempt: int, *, superseded: bool = False
) -> None:
    """Each addition is a series' id, a host and points."""
    parts = defaultdict(list)
    for pk, host, points in additions:
        if len(points):
            parts[pk, host].append(points)
    alike = Chunk.objects.filter(is_open=True, attempt=attempt, superseded=superseded)
    refilled = _open_chunks(alike, {key: sum(map(len, arrays)) for key, arrays in parts.items()})
    changed, new, emptied, pieces = [], [], [], []
    for (pk, host), arrays in parts.items():
        rows = refilled.get((pk, host), [])
        points = joined([*(decode(row.data) for row in rows), *arrays])
        for start in range(0, len(points), FULL):
            piece = points[start : start + FULL]
            if rows:
                changed.append(row := rows.pop(0))
            else:
                row = Chunk(series_id=pk, attempt=attempt, host=host, superseded=superseded)
                new.append(row)
            pieces.append((row, piece))
        emptied += [row.pk for row in rows]
    for (row, piece), data in zip(pieces, encode_many([it for _, it in pieces]), strict=True):
        _fill(row, piece, data).is_open = len(piece) < FULL
    changed_columns.save(changed)
    Chunk.objects.bulk_create(new, batch_size=BATCH)
    if emptied:
        Chunk.objects.filter(pk__in=emptied).delete()


def _open_chunks(alike: QuerySet[Chunk], coming: dict[_Key, int]) -> dict[_Key, list[Chunk]]:
    """The chunks to write anew, in order, given how many points are coming."""
    found = defaultdict(list)
    rows = alike.filter(series__in={pk for pk, _ in coming}).order_by()
    for id_, pk, host, count in sorted(rows.values_list("id", "series", "host", "count")):
        found[pk, host].append((id_, count))
    wanted = []
    for key in coming.keys() & found.keys():
        last, count = found[key][-1]
        if coming[key] + (count if count < SHORT else 0) >= SHORT:
            wanted += [id_ for id_, _ in found[key]]
        elif count < SHORT:
            wanted.append(last)
    chunks = defaultdict(list)
    for chunk in changed_columns.tracked(Chunk.objects.filter(pk__in=wanted)):
        chunks[chunk.series_id, chunk.host].append(chunk)
    return chunks


def supersede_from(pk: int, step: int) -> None:
    """Mark a series' points from `step` on as superseded."""
    reaching = live([pk], step)
    reaching.filter(low_step__gte=step, count=FULL).update(superseded=True)
    # The rest are packed together, as a file may be overwritten after every epoch.
    for id_ in sorted(reaching.values_list("id", flat=True)):
        chunk = Chunk.objects.get(pk=id_)
        points = decode(chunk.data)
        beaten = points["step"] >= step
        extend([(pk, chunk.host, points[beaten])], chunk.attempt, superseded=True)
        if beaten.all():
            chunk.delete()
        else:
            kept = points[~beaten]
            _fill(chunk, kept, encode(kept)).save()


def save_all(model: type[_Row], rows: Sequence[_Row]) -> None:
    """An upsert is many times quicker than `bulk_update`, which builds a CASE for each field."""
    fields = [field.name for field in model._meta.fields if not field.primary_key]
    model._default_manager.bulk_create(
        rows, BATCH, update_conflicts=True, update_fields=fields, unique_fields=["id"]
    )


def _fill(chunk: Chunk, points: Points, data: bytes) -> Chunk:
    chunk.count, chunk.data = len(points), data
    points = ordered(points)
    chunk.low_step, chunk.high_step = int(points["step"][0]), int(points["step"][-1])
    chunk.outline = chunk.extremes = b""
    if len(points) == FULL:
        outline = summarise(points, STRETCHES)
        chunk.outline, chunk.extremes = outline.tobytes(), summarise(outline, 1).tobytes()
    return chunk

"""The scalar curves of runs, for TensorBoard and for the API."""

from collections.abc import Iterable, Iterator

from django.db.models import QuerySet

from experiments.metrics import chunk_summaries, store
from experiments.models import Run, Series
from experiments.readers.points import Points

_POINTS_AT_ONCE = 4_000_000  # 100 MB


def shown(runs: Iterable[Run]) -> QuerySet[Series]:
    """With `tensorboard: false`, what was kept to find the objective stays hidden."""
    return store.visible([run.pk for run in runs if run.experiment.spec.tensorboard])


def shown_as(runs: Iterable[Run], tag: str) -> QuerySet[Series]:
    """At least the curves to which `distinct_tags` may give this tag."""
    return shown(runs).filter(tag__startswith=tag.partition(" (")[0].partition("\0")[0])


def read(
    many: Iterable[Series], limit: int, low: int | None = None, high: int | None = None
) -> Iterator[tuple[Series, Points]]:
    """Each series with at most `limit` of its points; 0 means all."""
    for batch in _batches(many, limit):
        points = (
            chunk_summaries.read(batch, limit, low, high)
            if limit
            else store.read_many(batch, low, high)
        )
        for series in batch:
            yield series, points[series.pk]


def _batches(many: Iterable[Series], limit: int) -> Iterator[list[Series]]:
    batch: list[Series] = []
    count = 0
    for series in many:
        batch.append(series)
        count += chunk_summaries.points_in_memory(series, limit) if limit else series.count
        if count >= _POINTS_AT_ONCE:
            yield batch
            batch, count = [], 0
    if batch:
        yield batch


def distinct_tags(many: Iterable[Series]) -> Iterator[tuple[Series, str]]:
    """TensorBoard has one curve for a source and tag, so a second is told apart by its kind."""
    taken = set()
    for series in many:
        tag = series.tag
        while (series.run_id, series.source, tag) in taken:
            tag += f" ({series.kind})"
        taken.add((series.run_id, series.source, tag))
        yield series, tag

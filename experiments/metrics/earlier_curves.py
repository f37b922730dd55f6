"""Curves from before an attempt: those of a run that it continues, and those it starts over.

Where a resumed attempt begins at the first step again, the curve so far is set aside as a series
of its own. It stays visible, and like any earlier attempt's it gives no objective.
"""

import re
from collections.abc import Collection

import numpy as np

from experiments.metrics import chunks, store
from experiments.models import Run, Series
from experiments.readers.kinds import BY_SERIES_KIND, Writing
from experiments.readers.points import Points

INHERITED = 0  # stands for the attempt in the curves that are copied from a continued run
COMPARED = 16  # points at most, to tell a history that is written again from a new start

_SET_ASIDE = re.compile(r" \((?:attempt \d+|continued run)\)\Z")


def is_set_aside(series: Series) -> bool:
    return _SET_ASIDE.search(series.origin) is not None


def starts_over(series: Series, points: Points) -> bool:
    """Whether the first points of a later attempt begin the whole curve anew."""
    if series.last_step <= series.first_step or points["step"].min() > series.first_step:
        return False
    if BY_SERIES_KIND[series.kind].writing is Writing.APPENDED:
        return True
    # A file that is written whole may have its history from the checkpoint.
    start = store.read_start(series, COMPARED)[: min((series.count + 1) // 2, COMPARED)]
    return not np.array_equal(start["value"], points["value"][: len(start)], equal_nan=True)


def set_aside(series: Series) -> None:
    series.origin += _suffix(series.attempt)
    series.source += _suffix(series.attempt)
    series.save(update_fields=["origin", "source"])


def for_late_points(series: Series, points: Points, attempt: int) -> Series:
    """Where an earlier attempt's points belong, if they are read after a later one's."""
    alike = Series.objects.filter(run=series.run_id, kind=series.kind, tag=series.tag)
    for one in alike.filter(attempt__gte=attempt).order_by("attempt"):
        if one.origin == series.origin + _suffix(one.attempt):
            return one
    if (
        BY_SERIES_KIND[series.kind].writing is not Writing.APPENDED
        or points["step"].min() < series.first_step
        or series.chunks.filter(attempt__lte=attempt).exists()
    ):
        return series
    same = ("run_id", "experiment_id", "kind", "tag", "name", "node", "rank", "hidden")
    return Series.objects.create(
        origin=series.origin + _suffix(attempt),
        source=series.source + _suffix(attempt),
        attempt=attempt,
        **{name: getattr(series, name) for name in same},
    )


def inherit(run: Run, tags: Collection[str]) -> list[Series]:
    """Copy the curves of these tags from the run that `run` continues.

    This waits until `run` reports a tag, so that it never shows a result that is not its own.
    """
    parent = run.continues
    if parent is None or parent.first_attempt > int(run.continued_directory.rpartition("/")[2]):
        return []  # it has been deleted or rerun since
    found = parent.series.filter(tag__in=tags, count__gt=0)
    if parent.first_attempt > 1:
        found = found.filter(attempt__gte=parent.first_attempt)
    copies = [one for one in found if not is_set_aside(one)]
    for series in copies:
        rows = chunks.live([series.pk]).order_by("id")
        series.pk, series.attempt = None, INHERITED
        series.run, series.experiment_id = run, run.experiment_id
        series.save(force_insert=True)
        for row in rows:
            row.pk, row.series, row.attempt, row.is_open = None, series, INHERITED, False
            row.save(force_insert=True)
    return copies


def _suffix(attempt: int) -> str:
    return " (continued run)" if attempt == INHERITED else f" (attempt {attempt})"

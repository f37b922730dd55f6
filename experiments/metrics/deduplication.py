"""A value that is logged in several ways shows once. A hidden series keeps all of its points.

Of two files' series, the one that the other holds in full is hidden. A printed series is hidden if
a file repeats it even in part. Once the files have ended, the points that only the log holds are
then copied into a series of their own: the remainder.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import lru_cache
from itertools import islice

from experiments.metrics import matching, store, writers
from experiments.models import Series
from experiments.readers import tag_aliases
from experiments.readers.kinds import BY_SERIES_KIND
from experiments.readers.points import Points

LAG_SECONDS = 300  # of a file behind the log: TensorBoard's writers flush every two minutes
MAX_CANDIDATES = 12
ALWAYS_COMPARED = 16  # points
LONGEST = 2**17  # points; of a longer series only so many are compared

_REMAINDER = " (log only)"


def is_remainder(series: Series) -> bool:
    return series.kind == Series.Kind.PRINTED and series.origin.endswith(_REMAINDER)


def is_due(before: int, after: int) -> bool:
    """A series is compared again as it doubles, so that each point costs a few comparisons."""
    return before < ALWAYS_COMPARED or before.bit_length() != after.bit_length()


def hide_duplicates(series: Sequence[Series], due: Collection[int], *, ended: bool) -> None:
    """Compare the pairs of one run's series that have a member in `due`, or all if `ended`."""
    read = lru_cache(MAX_CANDIDATES + 1)(_read)
    _hide_file_copies(series, due, read, ended=ended)
    written: dict[tuple[object, object], list[Series]] = defaultdict(list)
    for one in series:
        if one.kind != Series.Kind.PRINTED and one.count:
            for name_key in _name_keys(one):
                written[one.rank, name_key].append(one)
                written[one.source, name_key].append(one)
    remainders = {(one.origin, one.tag): one for one in series if is_remainder(one)}
    for printed in series:
        if printed.kind != Series.Kind.PRINTED or is_remainder(printed) or not printed.count:
            continue
        alike = (
            one
            for name_key in _name_keys(printed)
            for writer in (printed.source, printed.rank, None)
            for one in written.get((writer, name_key), ())
        )
        candidates = list(dict.fromkeys(islice(alike, MAX_CANDIDATES)))
        if candidates and (ended or any(one.pk in due for one in (printed, *candidates))):
            if stale := remainders.get((printed.origin + _REMAINDER, printed.tag)):
                Series.objects.filter(pk=stale.pk).delete()
            _compare_printed(printed, candidates, read, ended=ended)


def _hide_file_copies(
    series: Sequence[Series], due: Collection[int], read: Callable[[Series], Points], *, ended: bool
) -> None:
    by_name = defaultdict(list)
    for one in series:
        if one.kind != Series.Kind.PRINTED and one.count:
            by_name[next(_name_keys(one))].append(one)
    for alike in by_name.values():
        # Within one kind, two series are two writers', unless a script has saved one table twice.
        if len({one.kind for one in alike}) == 1 and not _is_table(alike[0]):
            continue
        if len(alike) == 1 or not (ended or any(one.pk in due for one in alike)):
            continue
        shown = sorted(alike, key=writers.order)
        for one in shown[::-1]:
            others = (other for other in shown if _may_repeat(one, other))
            hidden = any(
                _holds(other, one, read, ended=ended)
                and (_is_preferred(other, one) or not _holds(one, other, read, ended=ended))
                for other in islice(others, MAX_CANDIDATES)
            )
            if hidden:
                shown.remove(one)
            _set_hidden(one, hidden)


def _is_table(series: Series) -> bool:
    return bool(BY_SERIES_KIND[series.kind].broad_globs)


def _is_preferred(one: Series, other: Series) -> bool:
    return writers.order(one) < writers.order(other)


def _may_repeat(one: Series, other: Series) -> bool:
    if one.kind == other.kind:
        return _is_table(one) and one is not other and one.node == other.node
    return one.rank == other.rank or None in (one.rank, other.rank)


def _holds(whole: Series, part: Series, read: Callable[[Series], Points], *, ended: bool) -> bool:
    """While files grow, the preferred one may lack the latest points."""
    points = _within_start(read(part), whole, read)
    lacking = points[~matching.repeated(points, read(whole))]
    if not len(lacking):
        return True
    may_be_late = not ended and len(lacking) < len(points) and _is_preferred(whole, part)
    return may_be_late and _is_recent_end(lacking, points, part)


def _within_start(points: Points, other: Series, read: Callable[[Series], Points]) -> Points:
    """Of a very long series only the start is read, so later points cannot be compared with it."""
    if other.count <= LONGEST:
        return points
    return points[: max(points["step"].searchsorted(read(other)["step"][-1]), 1)]


def _is_recent_end(lacking: Points, points: Points, series: Series) -> bool:
    is_the_end = lacking["step"][0] == points["step"][-len(lacking)]
    return bool(is_the_end and lacking["time"][0] > series.last_time - LAG_SECONDS)


def _set_hidden(series: Series, hidden: bool) -> None:
    if hidden != series.hidden:
        series.hidden = hidden
        series.save(update_fields=["hidden"])


def _read(series: Series) -> Points:
    return store.read(series) if series.count <= LONGEST else store.read_start(series, LONGEST)


def _name_keys(series: Series) -> Iterator[object]:
    """What another name for it would share, the surest first. Training never repeats validation."""
    words = tag_aliases.words(series.tag, series.origin) - {tag_aliases.TRAIN}
    yield words
    yield series.tag
    held_out = tag_aliases.is_held_out(series.tag, series.origin)
    for word in sorted(words - tag_aliases.HELD_OUT):
        yield held_out, word[:3]


def _compare_printed(
    printed: Series, candidates: Sequence[Series], read: Callable[[Series], Points], *, ended: bool
) -> None:
    points = _read(printed)
    for candidate in candidates:
        points = _within_start(points, candidate, read)
    lacking = points
    for candidate in candidates:
        if len(lacking):
            lacking = min(lacking, points[~matching.repeated(points, read(candidate))], key=len)
    nodes = [one for one in candidates if one.rank is None and one.tag == candidates[0].tag]
    if len(lacking) and len(nodes) > 1:
        lacking = min(lacking, points[~matching.pooled(points, list(map(read, nodes)))], key=len)
    hidden = len(lacking) < len(points)
    if hidden and len(lacking):
        if len(points) < printed.count:
            hidden = False
        elif ended:
            _keep_remainder(printed, lacking)
        else:  # unless the file is only late, the log's curve is the better one to watch
            hidden = _is_recent_end(lacking, points, printed)
    _set_hidden(printed, hidden)


def _keep_remainder(printed: Series, points: Points) -> None:
    same = {name: getattr(printed, name) for name in ("run_id", "tag", "source", "node", "rank")}
    remainder = Series.objects.create(kind=printed.kind, origin=printed.origin + _REMAINDER, **same)
    store.append(remainder, points, attempt=printed.attempt, host=printed.node or "")

"""A value that is both printed and written to a file shows once, from the file.

A printed series that echoes a written one is hidden, and stays whole. Once the files have ended,
the points that only the log holds are copied into a series of their own: the remainder.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import lru_cache
from itertools import islice

from experiments.metrics import matching, store
from experiments.models import Series
from experiments.readers import tag_aliases
from experiments.readers.points import Points

LAG_SECONDS = 300  # of a file behind the log: TensorBoard's writers flush every two minutes
MAX_RIVALS = 12
YOUNG = 16  # points
LONGEST = 2**17  # points; of a longer series only so many are compared

_REMAINDER = " (log only)"


def is_remainder(series: Series) -> bool:
    return series.kind == Series.Kind.PRINTED and series.origin.endswith(_REMAINDER)


def is_due(before: int, after: int) -> bool:
    """A series is compared again as it doubles, so that each point costs a few comparisons."""
    return before < YOUNG or before.bit_length() != after.bit_length()


def hide_duplicates(series: Sequence[Series], due: Collection[int], *, ended: bool) -> None:
    """Compare the pairs of one run's series that have a member in `due`, or all if `ended`."""
    written = defaultdict(list)
    for one in series:
        if one.kind != Series.Kind.PRINTED and one.count:
            for clue in _clues(one):
                written[one.rank, clue].append(one)
    remainders = {(one.origin, one.tag): one for one in series if is_remainder(one)}
    read = lru_cache(MAX_RIVALS + 1)(_read)
    for printed in series:
        if printed.kind != Series.Kind.PRINTED or is_remainder(printed) or not printed.count:
            continue
        alike = (
            one
            for clue in _clues(printed)
            for rank in (printed.rank, None)
            for one in written.get((rank, clue), ())
        )
        rivals = list(dict.fromkeys(islice(alike, MAX_RIVALS)))
        if rivals and (ended or any(one.pk in due for one in (printed, *rivals))):
            if stale := remainders.get((printed.origin + _REMAINDER, printed.tag)):
                Series.objects.filter(pk=stale.pk).delete()
            _judge(printed, rivals, read, ended=ended)


def _read(series: Series) -> Points:
    return store.read(series) if series.count <= LONGEST else store.read_start(series, LONGEST)


def _clues(series: Series) -> Iterator[object]:
    """What another name for it would share, the surest first. Training never echoes validation."""
    words = tag_aliases.words(series.tag, series.origin) - {tag_aliases.TRAIN}
    yield words
    yield series.tag
    held_out = tag_aliases.is_held_out(series.tag, series.origin)
    for word in sorted(words - tag_aliases.HELD_OUT):
        yield held_out, word[:3]


def _judge(
    printed: Series, rivals: Sequence[Series], read: Callable[[Series], Points], *, ended: bool
) -> None:
    points = _read(printed)
    for rival in rivals:
        if rival.count > LONGEST:  # what was printed beyond its start cannot be judged
            points = points[: max(points["step"].searchsorted(read(rival)["step"][-1]), 1)]
    lacking = points
    for rival in rivals:
        if len(lacking):
            lacking = min(lacking, points[~matching.repeated(points, read(rival))], key=len)
    nodes = [one for one in rivals if one.rank is None and one.tag == rivals[0].tag]
    if len(lacking) and len(nodes) > 1:
        lacking = min(lacking, points[~matching.pooled(points, list(map(read, nodes)))], key=len)
    hidden = len(lacking) < len(points)
    if hidden and len(lacking):
        if len(points) < printed.count:
            hidden = False
        elif ended:
            _keep_remainder(printed, lacking)
        else:  # unless the file is only late, the log's curve is the better one to watch
            is_the_end = lacking["step"][0] == points["step"][-len(lacking)]
            hidden = bool(is_the_end and lacking["time"][0] > printed.last_time - LAG_SECONDS)
    if hidden != printed.hidden:
        printed.hidden = hidden
        printed.save(update_fields=["hidden"])


def _keep_remainder(printed: Series, points: Points) -> None:
    same = {name: getattr(printed, name) for name in ("run_id", "tag", "source", "node", "rank")}
    remainder = Series.objects.create(kind=printed.kind, origin=printed.origin + _REMAINDER, **same)
    store.append(remainder, points, attempt=printed.attempt, host=printed.node or "")

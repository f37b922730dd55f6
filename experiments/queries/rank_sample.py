"""Of a run with many ranks, those that a diagnosis could be about.

The database compares all of them, so that only a few have their logs and curves read.
"""

from django.db.models import F, FloatField, Max, Min, Q, QuerySet
from django.db.models.functions import Coalesce, Greatest

from experiments.diagnosis.pace import FEWEST_POINTS, POLL_SECONDS
from experiments.models import Attempt, Series, Stream

FIRST = 8  # they stand for the usual rank
EACH = 3  # at each extreme
FAILED = 32


def choose(
    attempt: Attempt, streams: QuerySet[Stream], curves: QuerySet[Series], expected: int
) -> set[int] | None:
    """None while some ranks have not started."""
    by_rank = streams.exclude(rank=None).values("rank")
    last_output = Max(Coalesce("grew_at", "found_at"))
    in_order = by_rank.annotate(at=last_output).order_by("at", "rank")
    quietest = [rank for rank in in_order.values_list("rank", flat=True) if rank is not None]
    if len(quietest) < expected:
        return None
    exits = attempt.rank_exits
    failed = [rank for rank in quietest if exits.get(str(rank))]
    running = [rank for rank in quietest if str(rank) not in exits]
    return {
        *range(FIRST),
        attempt.failed_rank or 0,
        *failed[:FAILED],
        *running[:EACH],
        *quietest[:EACH],
        *_by_curves(curves, {int(rank) for rank, code in exits.items() if not code}),
    }


def _by_curves(curves: QuerySet[Series], done: set[int]) -> list[int]:
    """The ranks that report least lately and most lately, the slowest, and the first with NaN."""
    span = Greatest(F("last_time") - F("first_time"), float(POLL_SECONDS))
    pace = Max(
        (F("last_step") - F("first_step")) / span,
        filter=Q(count__gte=FEWEST_POINTS, counted=False),
        output_field=FloatField(),
    )
    diverged = Min("first_nonfinite_step", filter=Q(last_value=None))
    ranked = curves.exclude(rank=None).order_by("rank").values_list("rank")
    rows = list(ranked.annotate(time=Max("last_time"), pace=pace, diverged=diverged))

    def ordered(column: int) -> list[int]:
        known = (row for row in rows if row[column] is not None)
        return [row[0] for row in sorted(known, key=lambda row: row[column])]

    by_time = ordered(1)
    silent = [rank for rank in by_time if rank not in done]
    return [*silent[:EACH], *by_time[-EACH:], *ordered(2)[:EACH], *ordered(3)[:EACH]]

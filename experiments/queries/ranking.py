"""Runs in order. Those that lack the value come last, whichever the direction."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import Exists, F, OrderBy, OuterRef, QuerySet, TextField
from django.db.models.expressions import Case, Func, Value, When
from django.db.models.functions import Length

from experiments.models import Experiment, Run
from experiments.objective import standings
from experiments.objective.standings import GROUP, Standings
from experiments.queries import run_usage, values
from experiments.queries.run_filters import METRIC, PARAMETER, FilterError, column

FIELDS = ("id", "label", "state", "started_at", "finished_at")
BY_RESULT = ("objective", "best")
ORDERINGS = (
    "objective (best first), best (likewise, but group by group), "
    f"duration, {', '.join(FIELDS)}, {PARAMETER}NAME, {METRIC}TAG or "
    f"{run_usage.COLUMN}NAME ({', '.join(run_usage.TOTALS)}), "
    "with - before it for the reverse"
)
BATCH = 500


@dataclass(frozen=True)
class Ranking:
    """Ordered runs, with the count() and slicing that Django's Paginator needs.

    No index puts NULL last in both directions on both databases. So the runs that have the value
    are read from an index, and the rest only by a page that reaches them.
    """

    runs: QuerySet[Run]
    valued: QuerySet[Any, int]
    rest: QuerySet[Any, int]

    def count(self) -> int:
        return self.runs.count()

    def ids(self, start: int = 0, stop: int | None = None) -> list[int]:
        ids = list(self.valued[start:stop])
        if stop is None or len(ids) < stop - start:
            before = start + len(ids) if ids or not start else self.valued.count()
            ids += self.rest[max(start - before, 0) : stop and max(stop - before, 0)]
        return list(dict.fromkeys(ids))  # a run may lose its value between the two

    def __getitem__(self, part: slice) -> list[Run]:
        return self._load(self.ids(part.start or 0, part.stop))

    def batches(self) -> Iterator[list[Run]]:
        ids = self.ids()
        for start in range(0, len(ids), BATCH):
            yield self._load(ids[start : start + BATCH])

    def _load(self, ids: list[int]) -> list[Run]:
        found = Run.objects.order_by().in_bulk(ids)
        return [found[pk] for pk in ids if pk in found]


@dataclass(frozen=True)
class _GroupRanking(Ranking):
    in_order: list[int]

    def ids(self, start: int = 0, stop: int | None = None) -> list[int]:
        return self.in_order[start:stop]


def rank(runs: QuerySet[Run], ordering: str, experiment: Experiment | None = None) -> Ranking:
    """`experiment` says that all `runs` are that experiment's, so that an index can be used."""
    key, sign = ordering.removeprefix("-"), "-" if ordering.startswith("-") else ""
    ids = runs.order_by("id").values_list("pk", flat=True)
    if key == "best" and experiment and experiment.grouped_over:
        return _by_group(runs, Standings(experiment), is_reversed=bool(sign))
    if ordering == "best" and experiment:
        scored = standings.in_order(experiment, runs).values_list("pk", flat=True)
        return Ranking(runs, scored, ids.filter(score=None))
    if key in BY_RESULT:
        scored = ids.filter(score__isnull=False).order_by(f"{sign}score", f"{sign}id")
        return Ranking(runs, scored, ids.filter(score=None))
    if key.startswith(METRIC):
        name = column(key.removeprefix(METRIC), experiment)
        if values.is_averaged(experiment, name):
            order = OrderBy(values.mean(name), descending=bool(sign), nulls_last=True)
            return Ranking(runs, ids.order_by(order, "id"), ids.none())
        curves = values.curves().filter(experiment=experiment, name=name, last_value__isnull=False)
        # PostgreSQL expects a bare equality to hold for one row, and would test them all.
        leads = Case(When(pk=values.leading(name, "run", "pk"), then=True), default=False)
        valued = curves.filter(Exists(runs.filter(pk=OuterRef("run"))), leads).order_by(
            f"{sign}last_value", f"{sign}run_id"
        )
        rest = ids.alias(last=values.leading(name, "pk", "last_value")).filter(last__isnull=True)
        return Ranking(runs, valued.values_list("run", flat=True), rest)
    keys = [OrderBy(it, descending=bool(sign), nulls_last=True) for it in _keys(key)]
    return Ranking(runs, ids.order_by(*keys, "id"), ids.none())


def places(experiment: Experiment, runs: Sequence[Run]) -> dict[int, int]:
    """By id, the ranks of these runs among all of an experiment that has no groups."""
    if (worst := max((run.score for run in runs if run.score is not None), default=None)) is None:
        return {}
    runs_ahead = experiment.runs.all()
    if not experiment.recommended_run_id:
        runs_ahead = runs_ahead.filter(score__lte=worst)
    ahead = standings.in_order(experiment, runs_ahead).values_list("pk", flat=True)
    return {pk: place for place, pk in enumerate(ahead, 1)}


def _by_group(runs: QuerySet[Run], ranked: Standings, *, is_reversed: bool) -> Ranking:
    sign = -1 if is_reversed else 1
    rows = sorted(
        (sign * ranked.ranks.get(group, sign * math.inf), group, score is None, score or 0, pk)
        for pk, group, score in runs.order_by().values_list("pk", GROUP, "score")
    )
    none = runs.none().values_list("pk", flat=True)
    return _GroupRanking(runs, none, none, [row[-1] for row in rows])


def _keys(key: str) -> list[Any]:
    if key.startswith(PARAMETER):
        name = key.removeprefix(PARAMETER)
        return [values.ParameterNumber(name), values.ParameterText(name)]
    if (name := key.removeprefix(run_usage.COLUMN)) in run_usage.TOTALS:
        return [run_usage.total(name)]
    if key == "duration":
        return [Run.seconds_expression()]
    if key == "label":  # run-2 before run-10
        stem = Func("label", Value("0123456789"), function="rtrim", output_field=TextField())
        return [stem, Length("label"), F("label")]
    if key in FIELDS:
        return [F(key)]
    raise FilterError(f"Runs cannot be ordered by {key}. Choose {ORDERINGS}.", "ordering")

"""Groups of runs in order of their mean objective. A run that is in no group is a group of one.

Only a group that can be trusted ranks by its mean alone: none of its runs diverged, and at least
two thirds of them have a result. The others follow, so that one lucky survivor cannot win.

Where a search recommends a run, that run's group is first. The points that it repeated come next,
since the best single results of a search are partly luck. Repeats of them that have not ended, or
were cancelled, do not count against them.
"""

import json
import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from django.db.models import (
    Avg,
    BigIntegerField,
    Case,
    Count,
    F,
    OuterRef,
    Q,
    QuerySet,
    Subquery,
    Value,
    When,
)
from django.db.models.functions import Cast, Coalesce, Greatest, Least

from experiments.models import Experiment, Run
from experiments.models.states import LIVE, RunState
from experiments.spec.groups import Grouping, group_label
from experiments.spec.limits import MAX_RUNS

LEVEL = 0.05  # of the test between two groups
GROUP = Coalesce("group_number", "number")  # of a run

_HUGE = 1e140  # PostgreSQL's mean fails if the sum of squares overflows
_UNTRIED = (*LIVE, RunState.CANCELLED)
_SCORED = Q(score__isnull=False)
MEAN_SCORE = Avg(Least(Greatest("score", Value(-_HUGE)), Value(_HUGE)), filter=_SCORED)


class Member(NamedTuple):
    pk: int
    label: str
    state: str
    objective_text: str
    score: float | None

    @property
    def has_diverged(self) -> bool:
        return self.score is None and bool(self.objective_text)

    @property
    def outcome(self) -> str:
        """Its state, or why a run that ended well has no result."""
        if self.has_diverged:
            return "diverged"
        if self.state == RunState.STOPPED:
            return "stopped early"
        is_blank = self.state == RunState.SUCCEEDED and self.score is None
        return "without a result" if is_blank else self.state


@dataclass
class Group:
    experiment: Experiment
    number: int  # of its first run
    members: list[Member]  # in the order of their numbers
    rank: int | None  # from 1. None until it has a result

    @cached_property
    def values(self) -> list[float]:
        return [float(it.objective_text) for it in self.members if it.score is not None]

    @property
    def count(self) -> int:
        return len(self.values)

    @cached_property
    def mean(self) -> float | None:
        return mean(self.values)

    @cached_property
    def std(self) -> float | None:
        return std(self.values)

    @property
    def runs(self) -> list[int]:
        return [it.pk for it in self.members]

    @property
    def best_run(self) -> int | None:
        scored = [(it.score, it.pk) for it in self.members if it.score is not None]
        return min(scored)[1] if scored else None

    @property
    def failed(self) -> list[int]:
        """Those that have ended with no finite result."""
        return [it.pk for it in self.members if it.score is None and it.state not in LIVE]

    @property
    def unfinished(self) -> list[int]:
        return [it.pk for it in self.members if it.state in LIVE]

    @property
    def is_trusted(self) -> bool:
        has_diverged = any(it.has_diverged for it in self.members)
        excused = _UNTRIED if self.experiment.recommended_run_id else ()
        due = sum(it.state not in excused for it in self.members)
        return not has_diverged and self.count > 0 and 3 * self.count >= 2 * due

    @cached_property
    def label(self) -> str:
        return group_label([it.label for it in self.members])

    @property
    def exceptions(self) -> str:
        """Such as "1 failed, 2 running": all but the runs that succeeded with a result."""
        counts = Counter(it.outcome for it in self.members if it.outcome != RunState.SUCCEEDED)
        return ", ".join(f"{count:,} {outcome}" for outcome, count in counts.items())

    @property
    def note(self) -> str:
        if not self.exceptions or len(self.members) == 1:
            return ""
        return f"Of {len(self.members):,} runs: {self.exceptions}."

    @property
    def why_it_ranks_last(self) -> str:
        if self.is_trusted or not self.count:
            return ""
        if any(it.has_diverged for it in self.members):
            return "Ranked low, as a run diverged."
        return "Ranked low, as too few of its runs have a result."

    @property
    def summary(self) -> str:
        """Such as "0.301 ± 0.0104 over 4 of 5 runs"."""
        if self.mean is None:
            return "no result"
        spread = "" if self.std is None else f" ± {self.std:.3g}"
        size = len(self.members)
        runs = f"{size:,}" if self.count == size else f"{self.count:,} of {size:,}"
        return f"{self.mean:.6g}{spread} over {runs} run{'s' * (size > 1)}"


class Standings:
    """An experiment's groups, best first, with the count() and slicing that a Paginator needs."""

    def __init__(self, experiment: Experiment) -> None:
        self.experiment = experiment
        rows = list(_groups_in_order(experiment.runs.all()).values_list("group", "results"))
        self.numbers: list[int] = [number for number, _ in rows]
        scored = (number for number, results in rows if results)
        self.ranks = {number: rank for rank, number in enumerate(scored, 1)}

    def count(self) -> int:
        return len(self.numbers)

    def __getitem__(self, part: slice) -> list[Group]:
        return self.load(self.numbers[part])

    def load(self, numbers: Sequence[int]) -> list[Group]:
        """These groups, in one query."""
        runs = self.experiment.runs.annotate(group=GROUP)
        if len(numbers) < len(self.numbers):
            runs = runs.filter(group__in=numbers)
        members = _members(runs)
        return [
            Group(self.experiment, number, found, self.ranks.get(number))
            for number in numbers
            if (found := members[self.experiment.pk, number])
        ]

    def leaders(self) -> list[Group]:
        """The best two, or as many as have a result."""
        return [group for group in self[:2] if group.count]


def best_groups(experiments: Iterable[Experiment]) -> dict[int, Group]:
    """Of those that have groups, by their ids. It takes two queries for all, or none."""
    grouped = {it.pk: it for it in experiments if it.grouped_over}
    if not grouped:
        return {}
    order = _groups_in_order(Run.objects.filter(experiment=OuterRef("pk")))
    rows = Experiment.objects.filter(pk__in=grouped).order_by()
    best = rows.values_list("pk", Subquery(order.values("group")[:1]))
    # One number for each pair, as SQLite refuses a thousand conditions.
    base = 10 * MAX_RUNS
    runs: QuerySet[Any] = Run.objects.filter(experiment__in=grouped).annotate(group=GROUP)
    runs = runs.alias(pair=Cast("experiment", BigIntegerField()) * base + F("group"))
    members = _members(runs.filter(pair__in=[pk * base + it for pk, it in best if it]))
    groups = (Group(grouped[pk], number, found, 1) for (pk, number), found in members.items())
    return {group.experiment.pk: group for group in groups if group.count}


def best_run(experiment: Experiment) -> Run | None:
    """The best run of its best group."""
    if group := best_groups([experiment]).get(experiment.pk):
        return experiment.runs.filter(pk=group.best_run or 0).first()
    return in_order(experiment, experiment.runs.all()).first()


def luckier_run(experiment: Experiment, best: Run | None) -> Run | None:
    """The run with the best result, if a search with no groups recommends another."""
    if experiment.grouped_over or not best or best.pk != experiment.recommended_run_id:
        return None
    return experiment.runs.filter(score__lt=best.score).order_by("score", "id").first()


def in_order(experiment: Experiment, runs: QuerySet[Run]) -> QuerySet[Run]:
    """Those that have a result, best first, for an experiment with no groups."""
    pk = experiment.recommended_run_id
    first = [Case(When(pk=pk, then=0), default=1)] if pk else []
    return runs.filter(_SCORED).order_by(*first, "score", "id")


def best_run_of_ungrouped(field: str) -> Coalesce:
    """For a query of experiments. Where `best_groups` has an answer, that one holds."""
    runs = Run.objects.filter(_SCORED, experiment=OuterRef("pk"))
    recommended = runs.filter(pk=OuterRef("recommended_run")).order_by()
    lowest = runs.order_by("score", "id")
    return Coalesce(Subquery(recommended.values(field)), Subquery(lowest.values(field)[:1]))


def settings(groups: Collection[Group]) -> dict[int, dict[str, Any]]:
    """The parameters that the runs of each group share, by the groups' numbers. One query."""
    if not groups:
        return {}
    grouping = Grouping.of(next(iter(groups)).experiment.spec)
    ends = {group.number: (group.members[0].pk, group.members[-1].pk) for group in groups}
    runs = Run.objects.filter(pk__in={pk for pair in ends.values() for pk in pair}).order_by()
    params = {pk: json.loads(text) for pk, text in runs.values_list("pk", "params_json")}
    return {
        number: grouping.setting(params.get(first, {}), params.get(last))
        for number, (first, last) in ends.items()
    }


def p_value(one: Group, other: Group) -> float | None:
    """Of Welch's two-sided t-test for equal means. None unless both have two results."""
    from scipy.special import stdtr  # here, so that starting a process need not load SciPy

    if one.mean is None or other.mean is None or one.std is None or other.std is None:
        return None
    errors = one.std / math.sqrt(one.count), other.std / math.sqrt(other.count)
    if not (error := math.hypot(*errors)):
        return float(one.mean == other.mean)
    first, second = ((it / error) ** 4 for it in errors)
    if not 0 < (weight := first / (one.count - 1) + second / (other.count - 1)) < math.inf:
        return 1.0
    return float(2 * stdtr(1 / weight, -abs(one.mean / error - other.mean / error)))


def are_apart(one: Group, other: Group) -> bool:
    p = p_value(one, other)
    return p is not None and p < LEVEL


def verdict(leaders: Sequence[Group]) -> str:
    """A sentence if the best two groups cannot be told apart, and else empty text."""
    if len(leaders) < 2 or not leaders[0].experiment.grouped_over or are_apart(*leaders[:2]):
        return ""
    best, second = leaders[:2]
    start = f"The best two, {best.label} and {second.label}, cannot be told apart"
    if (p := p_value(best, second)) is None:
        return f"{start}: {(best if best.count < 2 else second).label} has only one result."
    return f"{start} (Welch's t-test, p = {p:.2g}). The second has {second.summary}."


def mean(values: Sequence[float]) -> float | None:
    if not all(map(math.isfinite, values)):
        return sum(values)
    return statistics.mean(values) if values else None


def std(values: Sequence[float]) -> float | None:
    """The sample's standard deviation."""
    if len(values) < 2 or not all(map(math.isfinite, values)):
        return None
    try:
        return statistics.stdev(values)
    except OverflowError:
        return None


def _groups_in_order(runs: QuerySet[Run]) -> QuerySet[Any]:
    diverged = Count("pk", filter=Q(score=None) & ~Q(objective_text=""))
    due = Count("pk", filter=Q(experiment__recommended_run=None) | ~Q(state__in=_UNTRIED))
    return (
        runs.values(group=GROUP)
        .annotate(results=Count("score"))
        .alias(diverged=diverged, spare=3 * Count("score") - 2 * due)
        .alias(
            recommended=Count("score", filter=Q(pk=F("experiment__recommended_run"))),
            in_search=Count("score", filter=Q(experiment__recommended_run__isnull=False)),
        )
        .alias(
            trust=Case(When(diverged=0, results__gt=0, spare__gte=0, then=0), default=1),
            choice=Case(When(recommended=1, then=0), When(in_search__gt=1, then=1), default=2),
            mean=MEAN_SCORE,
        )
        .order_by("trust", "choice", F("mean").asc(nulls_last=True), "group")
    )


def _members(runs: QuerySet[Any]) -> defaultdict[tuple[int, int], list[Member]]:
    found = defaultdict(list)
    for pk, number, *fields in runs.order_by("number").values_list(
        "experiment", "group", *Member._fields
    ):
        found[pk, number].append(Member(*fields))
    return found

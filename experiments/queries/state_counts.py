"""How many of an experiment's runs are in each state."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import Count

from experiments.models import Experiment, Run
from experiments.models.states import FINAL, LIVE


@dataclass(frozen=True)
class StateCount:
    state: str
    count: int
    start: int  # along the progress bar


@dataclass(frozen=True)
class StateCounts:
    counts: dict[str, int]
    reasons: dict[tuple[str, str], int]  # by state and reason
    planned: int  # a search has not made all of its runs yet

    @property
    def total(self) -> int:
        return max(self.planned, self.among(FINAL + LIVE))

    @property
    def done(self) -> int:
        return self.among(FINAL)

    @property
    def to_come(self) -> int:
        return self.total - self.among(FINAL + LIVE)

    @property
    def segments(self) -> list[StateCount]:
        order = [state for state in (*FINAL, *reversed(LIVE)) if state in self.counts]
        return [
            StateCount(it, self.counts[it], self.among(order[:n])) for n, it in enumerate(order)
        ]

    def among(self, states: Sequence[str]) -> int:
        return sum(self.counts.get(state, 0) for state in states)


def count_states(experiments: Sequence[Experiment]) -> list[StateCounts]:
    counts: defaultdict[int, Counter[str]] = defaultdict(Counter)
    reasons: defaultdict[int, dict[tuple[str, str], int]] = defaultdict(dict)
    runs = Run.objects.filter(experiment__in=experiments).order_by()
    for pk, state, reason, count in runs.values_list("experiment", "state", "reason").annotate(
        count=Count("*")
    ):
        counts[pk][state] += count
        reasons[pk][state, reason] = count
    return [
        StateCounts(dict(counts[it.pk]), reasons[it.pk], 0 if it.finished else it.budget)
        for it in experiments
    ]

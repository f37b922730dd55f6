"""The groups of a table: those that a filter finds, their order, and their values by column."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from experiments.models import Experiment
from experiments.objective import standings
from experiments.objective.standings import GROUP, Group, Standings
from experiments.queries import ranking, run_usage, table_columns, values
from experiments.queries.run_filters import METRIC, column
from experiments.queries.runs import RunQuery


class Spread(NamedTuple):
    mean: float
    std: float | None


@dataclass(frozen=True)
class Selection:
    """Groups in order, for a Paginator. A group is found if any of its runs is."""

    standings: Standings
    numbers: list[int]
    matching: Collection[int] | None  # the ids of the runs that the filter found, if there is one

    def count(self) -> int:
        return len(self.numbers)

    def __getitem__(self, part: slice) -> list[Group]:
        return self.standings.load(self.numbers[part])


def select(query: RunQuery, ranked: Standings) -> Selection:
    """Raises `FilterError`."""
    numbers, matching = _ordered(query.ordering, ranked), None
    if query.is_filtered:
        runs = query.narrow(ranked.experiment.runs.order_by(), ranked.experiment)
        matching = dict(runs.values_list("pk", GROUP))
        found = set(matching.values())
        numbers = [number for number in numbers if number in found]
    return Selection(ranked, numbers, matching)


def varied_parameters(experiment: Experiment, settings: Sequence[dict[str, Any]]) -> list[str]:
    """Those in which groups differ. `settings` are those of the groups that are shown."""
    names = table_columns.varied_parameters(experiment, settings)
    return [name for name in names if any(name in setting for setting in settings)]


def measured(
    experiment: Experiment, groups: Sequence[Group], keys: Collection[str]
) -> list[dict[str, Spread]]:
    """Each group's last metrics and usage, by column. They count as the objective does."""
    counted = [
        [it.pk for it in group.members if it.score is not None] or group.runs for group in groups
    ]
    ids = [pk for runs in counted for pk in runs]
    tags = [key.removeprefix(METRIC) for key in keys if key.startswith(METRIC)]
    last = values.last_values(experiment, ids, tags)
    used = run_usage.totals(ids) if any(key.startswith(run_usage.COLUMN) for key in keys) else {}
    rows = []
    for runs in counted:
        by_key = defaultdict(list)
        for pk in runs:
            for prefix, own in ((METRIC, last[pk]), (run_usage.COLUMN, used.get(pk, {}))):
                for name, value in own.items():
                    if value is not None:
                        by_key[prefix + name].append(value)
        rows.append({key: _spread(many) for key, many in by_key.items()})
    return rows


def _spread(many: Sequence[float]) -> Spread:
    return Spread(standings.mean(many) or 0.0, standings.std(many))


def _ordered(ordering: str, ranked: Standings) -> list[int]:
    """By the mean of what is measured, and else by the place of a group's first run."""
    experiment, key, is_reversed = ranked.experiment, ordering.lstrip("-"), ordering[:1] == "-"
    if key in ranking.BY_RESULT:
        scored = list(ranked.ranks)
        rest = [number for number in ranked.numbers if number not in ranked.ranks]
        return (scored[::-1] if is_reversed else scored) + rest
    runs, value = experiment.runs.order_by(), _measure(key, experiment)
    if value is None:
        group_of = dict(runs.values_list("pk", GROUP))
        ids = ranking.rank(runs, ordering, experiment).ids()
        return list(dict.fromkeys(group_of[pk] for pk in ids if pk in group_of))
    by_group = defaultdict(list)
    for number, score, one in runs.values_list(GROUP, "score", value):
        if one is not None and (score is not None or number not in ranked.ranks):
            by_group[number].append(one)
    means = {number: sum(many) / len(many) for number, many in by_group.items()}
    valued = sorted(means, key=means.__getitem__, reverse=is_reversed)
    return valued + [number for number in ranked.numbers if number not in means]


def _measure(key: str, experiment: Experiment) -> Any:
    if key.startswith(METRIC):
        return values.last(experiment, column(key.removeprefix(METRIC), experiment))
    name = key.removeprefix(run_usage.COLUMN)
    return run_usage.total(name) if name in run_usage.TOTALS else None

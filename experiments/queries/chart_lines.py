"""The lines of a chart of several runs. Each is a run, or a group that differs only in its seed."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet

from experiments.models import Experiment, Run
from experiments.models.states import FINAL, RunState
from experiments.objective.standings import GROUP, Standings, in_order
from experiments.queries import charts, setup
from experiments.queries.parameter_columns import format_value
from experiments.spec.groups import Grouping, group_label, label_stem
from experiments.spec.plans import PlannedRun

MAX_NAMED = 3  # parameters in a line's name
_NUMBERED = re.compile(r"(?:run-?)?\d+")  # a label that says nothing about its run
# Of `setup.describe`, what may differ between two experiments that repeat each other
_INCIDENTAL = ("Queue", "Walltime", "Memory", "Hosts", "Runs per node", "Ranked by", "Commit")


@dataclass(frozen=True)
class Line:
    name: str
    members: list[Run]

    @property
    def id(self) -> int:
        return min(self.runs)

    @property
    def runs(self) -> list[int]:
        return [run.pk for run in self.members]


def select(
    experiments: Sequence[Experiment], chosen: Sequence[Run], best: int, *, grouped: bool
) -> list[Run]:
    """The experiments' leaders and the chosen runs, with the rest of their groups in those."""
    runs = [*(run for it in experiments for run in _leaders(it, best, grouped=grouped)), *chosen]
    for experiment in experiments if grouped else ():
        numbers = {run.group_number for run in runs if run.experiment_id == experiment.pk}
        runs += experiment.runs.filter(group_number__in=numbers - {None})
    return list(dict.fromkeys(runs))


def lines(runs: Sequence[Run], *, grouped: bool, described: bool = False) -> list[Line]:
    """A group with numbers for labels is named by its parameters, and a run too if `described`."""
    groups = _merged(_groups(runs)) if grouped else [[run] for run in runs]
    settings = [_setting(it) for it in groups]
    names = dict.fromkeys(name for setting in settings for name in setting)
    varied = [it for it in names if len({repr(setting.get(it)) for setting in settings}) > 1]
    experiments = charts.experiment_names(runs)
    found = []
    for members, setting in zip(groups, settings, strict=True):
        name = group_label([run.label for run in members])
        own = [f"{it}={_brief(setting[it])}" for it in varied if it in setting]
        is_nameless = _NUMBERED.fullmatch(label_stem(members[0].label))
        if is_nameless and (described or len(members) > 1) and 0 < len(own) <= MAX_NAMED:
            name = ", ".join(own)
        if experiments:
            place = " + ".join(dict.fromkeys(experiments[run.experiment_id] for run in members))
            name = f"{place} / {name}"
        found.append(Line(name, members))
    return found


def _leaders(experiment: Experiment, count: int, *, grouped: bool) -> list[Run]:
    """The best runs and some running ones, which have no score yet. Failures fill what is left.

    With `grouped`, each stands for another group.
    """
    runs: QuerySet[Any] = experiment.runs.all()
    if grouped and experiment.grouped_over:
        groups = [it for it in Standings(experiment)[:count] if it.count]
        best = [*runs.in_bulk([it.members[0].pk for it in groups]).values()]
        best.sort(key=lambda run: [it.number for it in groups].index(_group(run)[1]))
        unscored = runs.alias(group=GROUP).exclude(group__in=[it.number for it in groups])
    else:
        best, unscored = [*in_order(experiment, runs)[:count]], runs
    unscored = unscored.filter(score=None)
    found = [*best, *unscored.filter(state=RunState.RUNNING)[:count]]
    return [*found, *unscored.filter(state__in=FINAL)[: max(count - len(found), 0)]]


def _group(run: Run) -> tuple[int, int]:
    return run.experiment_id, run.group_number or run.number


def _groups(runs: Sequence[Run]) -> list[list[Run]]:
    found = defaultdict(list)
    for run in runs:
        found[_group(run)].append(run)
    return [sorted(members, key=lambda run: run.pk) for members in found.values()]


def _merged(groups: list[list[Run]]) -> list[list[Run]]:
    """Joins groups of experiments that have the same command, code and set-up, and other seeds."""
    experiments = list(dict.fromkeys(group[0].experiment for group in groups))
    if len(experiments) < 2:
        return groups
    setups = {
        pk: json.dumps({name: it for name, it in row.items() if name not in _INCIDENTAL})
        for pk, row in setup.describe(experiments).items()
    }
    alike = defaultdict(list)
    for group in groups:
        experiment = group[0].experiment
        alike[setups[experiment.pk], Grouping.of(experiment.spec)].append(group)
    joined: dict[int, list[Run]] = {}
    for (_, grouping), same in alike.items():
        runs = [run for group in same for run in group]
        for places in grouping.partition([PlannedRun(it.label, it.params) for it in runs])[0]:
            members = sorted((runs[place] for place in places), key=lambda run: run.pk)
            # A run that is repeated with the same seed is no further sample.
            distinct = {json.dumps(run.params, sort_keys=True) for run in members}
            if len(distinct) == len(members) and len({run.experiment_id for run in members}) > 1:
                joined |= {run.pk: members for run in members}
    merged = []
    for group in groups:
        merged += [joined[run.pk] for run in group if run.pk in joined]
        merged.append([run for run in group if run.pk not in joined])
    return list({members[0].pk: members for members in merged if members}.values())


def _setting(members: list[Run]) -> dict[str, Any]:
    first, last = members[0], members[-1]
    grouping = Grouping.of(first.experiment.spec)
    return first.params if first == last else grouping.setting(first.params, last.params)


def _brief(value: object) -> str:
    return f"{value:.4g}" if isinstance(value, float) else format_value(value)

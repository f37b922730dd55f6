"""Which parameters and metrics a table of runs has as its columns."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from experiments.models import Experiment
from experiments.objective import choice
from experiments.queries import run_usage
from experiments.queries.run_filters import METRIC, PARAMETER
from experiments.readers import tag_aliases

PARAMETERS, METRICS = 8, 3  # columns that are shown unless others are chosen
MAX_COLUMNS = 60
SAMPLE = 200  # runs that are read, beside the page's own, to learn which parameters vary
USAGE_TITLES = {run_usage.COLUMN + name: title for name, (title, _) in run_usage.TOTALS.items()}


def title(key: str) -> str:
    return USAGE_TITLES.get(key) or key.partition(".")[2]


def varied_parameters(experiment: Experiment, shown: Sequence[dict[str, Any]]) -> list[str]:
    names = experiment.spec.varied_parameters
    if all(_differs(name, shown) for name in names):
        return names
    sample = experiment.runs.order_by("number").values_list("params_json", flat=True)[:SAMPLE]
    rows = [*map(json.loads, sample), *shown]
    return [name for name in names if _differs(name, rows)]


def defaults(experiment: Experiment, varied: list[str], tags: list[str]) -> list[str]:
    """They include the objective's metric while runs go on, as those have no objective yet."""
    metric = experiment.objective_metric or choice.choose(experiment.spec.objective, tags) or ""
    own = {it for it in tags if choice.fit(it, metric) >= choice.Fit.TRAINING}
    if experiment.finished and (experiment.spec.objective.metric or experiment.grouped_over):
        tags = [it for it in tags if it not in own]
    tags = sorted(
        tags,
        key=lambda it: (it not in own, not tag_aliases.is_held_out(it), "loss" not in it.lower()),
    )
    return [
        *(PARAMETER + it for it in varied[:PARAMETERS]),
        *(METRIC + it for it in tags[:METRICS]),
    ]


def chosen(asked: Iterable[str], ordering: str, otherwise: list[str]) -> list[str]:
    """Those asked for, and the one that the rows are ordered by."""
    wanted = [it.replace("\0", "") for it in asked][:MAX_COLUMNS] or otherwise
    keys = dict.fromkeys([*wanted, ordering.removeprefix("-")])
    return [key for key in keys if key.startswith((PARAMETER, METRIC)) or key in USAGE_TITLES]


def _differs(name: str, rows: Sequence[dict[str, Any]]) -> bool:
    return any(repr(one.get(name)) != repr(rows[0].get(name)) for one in rows)

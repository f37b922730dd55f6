"""A plan's rows, from whatever format, into labelled runs."""

from collections.abc import Iterable
from itertools import count
from typing import NamedTuple

from clusters.text import shown
from experiments.spec.fields import one_line
from experiments.spec.limits import MAX_NAME, MAX_PARAMETERS, MAX_RUNS
from experiments.spec.values import Params, read_params

TOO_MANY = f"has more than {MAX_RUNS:,} runs, which is the limit"


class PlannedRun(NamedTuple):
    label: str
    params: Params


class Row(NamedTuple):
    place: str  # such as "line 7"
    value: object


def default_label(number: int) -> str:
    return f"run-{number}"


def parameter_names(runs: Iterable[PlannedRun]) -> list[str]:
    return list(dict.fromkeys(name for run in runs for name in run.params))


def label_rows(rows: Iterable[Row]) -> list[PlannedRun]:
    places: dict[str, str] = {}
    runs: list[PlannedRun] = []
    for place, value in rows:
        if len(runs) == MAX_RUNS:
            raise ValueError(TOO_MANY)
        try:
            run = _split_off_id(read_params(value))
            if run.label in places:
                raise ValueError(f"id {shown(run.label)} is already used on {places[run.label]}")
        except ValueError as error:
            raise ValueError(f"{place}: {error}") from None
        if run.label:
            places[run.label] = place
        runs.append(run)
    if not runs:
        raise ValueError("has no runs")
    if len(runs) == 1 and not runs[0].label:
        _refuse_wrapped_runs(runs[0].params)
    if len(parameter_names(runs)) > MAX_PARAMETERS:
        raise ValueError(f"has more than {MAX_PARAMETERS:,} parameters")
    return [
        run if run.label else PlannedRun(_free_label(number, places), run.params)
        for number, run in enumerate(runs, 1)
    ]


def _refuse_wrapped_runs(params: Params) -> None:
    for name, value in params.items() if len(params) == 1 else ():
        if isinstance(value, list) and value and all(isinstance(it, dict) for it in value):
            raise ValueError(f"the runs are inside {shown(name)}. The plan must be the list itself")


def _split_off_id(params: Params) -> PlannedRun:
    keys = [key for key in params if key.lower() == "id"]
    if len(keys) > 1:
        raise ValueError(f"the id is given twice, as {keys[0]} and as {keys[1]}")
    written = params.pop(keys[0]) if keys else None
    try:
        return PlannedRun("" if written in (None, "") else one_line(written, MAX_NAME), params)
    except ValueError as error:
        raise ValueError(f"the id {error}") from None


def _free_label(number: int, taken: dict[str, str]) -> str:
    label = default_label(number)
    others = (f"{label}-{suffix}" for suffix in count(2))
    return next(other for other in others if other not in taken) if label in taken else label

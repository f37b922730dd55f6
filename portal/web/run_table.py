"""The table on an experiment's page: its rows, its columns and the links that sort it."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from django.core.paginator import Page, Paginator
from django.http import QueryDict

from experiments.models import Experiment, Run
from experiments.objective import choice
from experiments.queries import run_usage, values
from experiments.queries.run_filters import METRIC, PARAMETER, FilterError
from experiments.queries.runs import RunQuery
from experiments.queries.state_counts import StateCounts
from experiments.readers import tag_aliases
from portal.templatetags.pages import brief, duration, literal, number
from portal.templatetags.usage import amount

PAGE_SIZE = 50
PARAMETERS, METRICS = 8, 3  # columns that are shown unless others are chosen
MAX_COLUMNS = 60
MAX_CELL, MAX_REMARK, MAX_TITLE = 40, 90, 500  # characters
SAMPLE = 200  # runs that are read, beside the page's own, to learn which parameters vary
USAGE = run_usage.COLUMN
USAGE_TITLES = {USAGE + name: title for name, (title, _) in run_usage.TOTALS.items()}


@dataclass(frozen=True)
class Column:
    key: str  # as `ordering` names it
    title: str
    sort: str  # "ascending", "descending" or ""
    next_ordering: str
    is_number: bool
    goal: str = ""  # of the objective's column

    @property
    def is_metric(self) -> bool:
        return self.key.startswith(METRIC)


class Cell(NamedTuple):
    classes: str
    text: str
    title: str = ""  # the text in full


@dataclass(frozen=True)
class RunRow:
    run: Run
    place: str  # in the ranking
    label: str
    state: str
    cells: list[Cell]


@dataclass(frozen=True)
class Table:
    query: RunQuery
    problem: str
    page: Page[Any]
    headings: list[Column]
    rows: list[RunRow]
    choices: list[tuple[str, list[tuple[str, str, bool]]]]  # of columns, in groups
    varied: list[str]
    metrics: list[str]  # of the runs on the page
    reasons: list[tuple[str, int]]


def build(query_dict: QueryDict, experiment: Experiment, state_counts: StateCounts) -> Table:
    query = RunQuery.read(query_dict)
    page, problem = _page(query, query_dict.get("page"), experiment, state_counts)
    runs = list(page)
    params, ids = [run.params for run in runs], [run.pk for run in runs]
    varied, tags = (
        _varied_parameters(experiment, params),
        values.names(values.curves().filter(run__in=ids)),
    )
    keys = _shown_columns(query_dict, query, _default_columns(experiment, varied, tags))
    metrics = [it.removeprefix(METRIC) for it in keys if it.startswith(METRIC)]
    last = values.last_values(experiment, ids, metrics)
    used = run_usage.totals(ids) if any(it in USAGE_TITLES for it in keys) else {}
    found = [
        {PARAMETER + name: it for name, it in own.items()}
        | {METRIC + tag: it for tag, it in last[pk].items()}
        | {USAGE + name: it for name, it in used.get(pk, {}).items() if it is not None}
        for pk, own in zip(ids, params, strict=True)
    ]
    shown = {key: all(_is_number(it.get(key, 0)) for it in found) for key in keys}
    is_ranked = query.ordering == "objective" and not query.is_filtered
    rows = [
        _row(run, place if is_ranked and run.score is not None else None, own, shown)
        for place, (run, own) in enumerate(zip(runs, found, strict=True), page.start_index())
    ]
    choices = [
        (title, _column_choices(prefix, names, keys))
        for title, prefix, names in (("Parameters", PARAMETER, varied), ("Metrics", METRIC, tags))
    ]
    choices.append(("Use", [(key, title, key in keys) for key, title in USAGE_TITLES.items()]))
    headings, reasons = _headings(query, experiment, shown), _reasons(query, state_counts)
    return Table(query, problem, page, headings, rows, choices, varied, tags, reasons)


def _row(run: Run, place: int | None, by_column: dict[str, Any], shown: dict[str, bool]) -> RunRow:
    seconds, remark = run.seconds, run.message or run.notes
    cells = [Cell("number objective", number(run.objective), run.objective_text)]
    for key, is_number in shown.items():
        classes = "number" if is_number else "short"
        if key in by_column and key in USAGE_TITLES:
            cells.append(Cell(classes, amount(key, by_column[key]), literal(by_column[key])))
        elif key in by_column:
            cells.append(_cell(classes, brief(by_column[key]), literal(by_column[key]), MAX_CELL))
        else:
            cells.append(Cell(f"{classes} muted", "\N{EN DASH}"))
    cells.append(Cell("number muted", "" if seconds is None else duration(seconds)))
    cells.append(_cell("short muted small", remark, remark, MAX_REMARK))
    state = "paused" if run.is_paused and run.state == "waiting" else run.state
    return RunRow(run, str(place or ""), _shorten(run.label, MAX_CELL), state, cells)


def _cell(classes: str, text: str, full: str, length: int) -> Cell:
    text = _shorten(text, length)
    return Cell(classes, text, "" if full == text else _shorten(full, MAX_TITLE))


def _shorten(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 1]}…"


def _page(
    query: RunQuery, page_number: str | None, experiment: Experiment, state_counts: StateCounts
) -> tuple[Page[Any], str]:
    try:
        pages: Paginator[Any] = Paginator(query.rank(experiment), PAGE_SIZE)  # type: ignore[arg-type]
    except FilterError as error:
        return Paginator([], PAGE_SIZE).get_page(1), str(error)
    if not query.q:
        pages.count = sum(
            count
            for (state, reason), count in state_counts.reasons.items()
            if state in (query.state or [state]) and query.reason in ("", reason)
        )
    return pages.get_page(page_number), ""


def _varied_parameters(experiment: Experiment, shown: Sequence[dict[str, Any]]) -> list[str]:
    spec = experiment.spec
    names = list(spec.search.space if spec.search else spec.plan_parameters)
    if all(_differs(name, shown) for name in names):
        return names
    sample = experiment.runs.order_by("number").values_list("params_json", flat=True)[:SAMPLE]
    rows = [*map(json.loads, sample), *shown]
    return [name for name in names if _differs(name, rows)]


def _differs(name: str, rows: Sequence[dict[str, Any]]) -> bool:
    return any(repr(one.get(name)) != repr(rows[0].get(name)) for one in rows)


def _default_columns(experiment: Experiment, varied: list[str], tags: list[str]) -> list[str]:
    """They include the objective's metric while runs go on, as those have no objective yet."""
    metric = experiment.objective_metric or choice.choose(experiment.spec.objective, tags) or ""
    own = {it for it in tags if choice.fit(it, metric) >= choice.Fit.TRAINING}
    if experiment.finished and experiment.spec.objective.metric:
        tags = [it for it in tags if it not in own]
    tags = sorted(
        tags,
        key=lambda it: (it not in own, not tag_aliases.is_held_out(it), "loss" not in it.lower()),
    )
    return [
        *(PARAMETER + it for it in varied[:PARAMETERS]),
        *(METRIC + it for it in tags[:METRICS]),
    ]


def _shown_columns(query_dict: QueryDict, query: RunQuery, defaults: list[str]) -> list[str]:
    asked = [it.replace("\0", "") for it in query_dict.getlist("column")][:MAX_COLUMNS] or defaults
    keys = dict.fromkeys([*asked, query.ordering.removeprefix("-")])
    return [key for key in keys if key.startswith((PARAMETER, METRIC)) or key in USAGE_TITLES]


def _column_choices(prefix: str, names: list[str], keys: list[str]) -> list[tuple[str, str, bool]]:
    every = dict.fromkeys([*(prefix + name for name in names), *keys])
    return [(it, it.removeprefix(prefix), it in keys) for it in every if it.startswith(prefix)]


def _headings(query: RunQuery, experiment: Experiment, shown: dict[str, bool]) -> list[Column]:
    metric, goal = experiment.objective_metric, experiment.objective_goal
    objective = _column(query, "objective", metric or "Objective", True, goal == "max")
    return [
        _column(query, "label", "Run"),
        _column(query, "state", "State"),
        replace(objective, goal=goal) if metric else objective,
        *(
            _column(query, key, USAGE_TITLES.get(key) or key.partition(".")[2], shown[key])
            for key in shown
        ),
        _column(query, "duration", "Time", True),
    ]


def _column(
    query: RunQuery,
    key: str,
    title: str,
    is_number: bool = False,
    is_descending_first: bool = False,
) -> Column:
    sorts = ("descending", "ascending") if is_descending_first else ("ascending", "descending")
    sort = dict(zip((key, f"-{key}"), sorts, strict=True)).get(query.ordering, "")
    return Column(key, title, sort, f"-{key}" if query.ordering == key else key, is_number)


def _reasons(query: RunQuery, state_counts: StateCounts) -> list[tuple[str, int]]:
    counts = Counter({query.reason: 0})
    for (state, reason), count in state_counts.reasons.items():
        if state in (query.state or [state]):
            counts[reason] += count
    return sorted(it for it in counts.items() if it[0])


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)

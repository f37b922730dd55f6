"""The table on an experiment's page: its rows, its columns and the links that sort it."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

from django.core.paginator import Page, Paginator
from django.http import QueryDict

from experiments.models import Experiment
from experiments.objective import standings
from experiments.objective.standings import Standings
from experiments.queries import filter_hints, groups, ranking, table_columns, values
from experiments.queries.run_filters import METRIC, PARAMETER, FilterError
from experiments.queries.runs import RunQuery
from experiments.queries.state_counts import StateCounts
from portal.web import table_rows
from portal.web.shortening import shorten_all
from portal.web.table_rows import GroupRow, RunRow

PAGE_SIZE = 50
MAX_HEADING = 30  # characters


@dataclass(frozen=True)
class Column:
    key: str  # as `ordering` names it
    title: str
    sort: str  # "ascending", "descending" or ""
    next_ordering: str
    is_number: bool
    goal: str = ""  # of the objective's column
    short_title: str = ""

    @property
    def is_metric(self) -> bool:
        return self.key.startswith(METRIC)


@dataclass(frozen=True)
class Table:
    query: RunQuery
    problem: str
    hint: str  # why the filter finds nothing
    page: Page[Any]
    matching: int  # runs
    has_groups: bool  # more than one
    is_of_groups: bool
    headings: list[Column]
    rows: list[RunRow] | list[GroupRow]
    choices: list[tuple[str, list[tuple[str, str, bool]]]]  # of columns, by kind
    varied: list[str]
    metrics: list[str]  # of the runs on the page
    reasons: list[tuple[str, int]]


def build(
    query_dict: QueryDict, experiment: Experiment, counts: StateCounts, ranked: Standings | None
) -> Table:
    """`ranked` is for an experiment with groups. They are the rows, unless runs are asked for."""
    query = RunQuery.read(query_dict)
    wants_runs = query_dict.get("rows") == "runs" or query.state or query.reason or query.group
    has_groups = ranked is not None and ranked.count() > 1
    by_group = ranked if has_groups and not wants_runs else None
    found: Any
    try:
        found, problem = groups.select(query, by_group) if by_group else query.rank(experiment), ""
    except FilterError as error:
        found, problem, by_group = [], str(error), None
    pages: Paginator[Any] = Paginator(found, PAGE_SIZE)
    by_reason = _by_reason(query, counts)
    matching = by_reason[query.reason] if query.reason else by_reason.total()
    if by_group:
        matching = matching if found.matching is None else len(found.matching)
    elif query.q or query.group or problem:
        matching = pages.count
    else:
        pages.count = matching
    page = pages.get_page(query_dict.get("page"))
    shown = list(page)

    if by_group:
        settings = standings.settings(shown)
        params = [settings.get(group.number, {}) for group in shown]
        varied = groups.varied_parameters(experiment, params)
        ids = [pk for group in shown for pk in group.runs]
    else:
        params, ids = [run.params for run in shown], [run.pk for run in shown]
        varied = table_columns.varied_parameters(experiment, params)
    tags = values.names(values.curves().filter(run__in=ids))
    usual = table_columns.defaults(experiment, varied, tags)
    keys = table_columns.chosen(query_dict.getlist("column"), query.ordering, usual)
    is_number = {key: _holds_numbers(key, params) for key in keys}

    rows: list[RunRow] | list[GroupRow]
    if by_group:
        rows = table_rows.of_groups(experiment, shown, params, is_number, found.matching)
    else:
        places = _places(experiment, query, page, ranked)
        rows = table_rows.of_runs(experiment, shown, params, is_number, places)
    return Table(
        query,
        problem,
        "" if shown or problem else filter_hints.explain(query, experiment),
        page,
        matching,
        has_groups,
        bool(by_group),
        _headings(query, experiment, is_number, is_of_groups=bool(by_group)),
        rows,
        _choices(varied, tags, keys),
        varied,
        tags,
        sorted(it for it in by_reason.items() if it[0]),
    )


def _places(
    experiment: Experiment, query: RunQuery, page: Page[Any], ranked: Standings | None
) -> dict[int, int]:
    if ranked:
        numbers = {run.pk: run.group_number or run.number for run in page}
        return {pk: ranked.ranks[it] for pk, it in numbers.items() if it in ranked.ranks}
    if query.ordering != "objective" or query.is_filtered:
        return ranking.places(experiment, list(page))
    return {run.pk: place for place, run in enumerate(page, page.start_index())}


def _holds_numbers(key: str, params: list[dict[str, Any]]) -> bool:
    name = key.removeprefix(PARAMETER)
    return name == key or all(type(own.get(name, 0)) in (int, float) for own in params)


def _by_reason(query: RunQuery, state_counts: StateCounts) -> Counter[str]:
    """The runs in the chosen states."""
    counts = Counter({query.reason: 0})
    for (state, reason), count in state_counts.reasons.items():
        if state in (query.state or [state]):
            counts[reason] += count
    return counts


def _choices(
    varied: list[str], tags: list[str], keys: list[str]
) -> list[tuple[str, list[tuple[str, str, bool]]]]:
    def of_kind(prefix: str, names: list[str]) -> list[str]:
        every = dict.fromkeys([*(prefix + name for name in names), *keys])
        return [key for key in every if key.startswith(prefix)]

    kinds = {
        "Parameters": of_kind(PARAMETER, varied),
        "Metrics": of_kind(METRIC, tags),
        "Resources used": list(table_columns.USAGE_TITLES),
    }
    return [
        (kind, [(key, table_columns.title(key), key in keys) for key in own])
        for kind, own in kinds.items()
    ]


def _headings(
    query: RunQuery, experiment: Experiment, is_number: dict[str, bool], *, is_of_groups: bool
) -> list[Column]:
    metric, goal = experiment.objective_metric, experiment.objective_goal
    objective = _column(query, "objective", metric or "Objective", True, goal == "max")
    columns = [
        _column(query, "label", "Group" if is_of_groups else "Run"),
        _column(query, "state", "Runs" if is_of_groups else "State"),
        replace(objective, goal=goal) if metric else objective,
        *(_column(query, key, table_columns.title(key), is_number[key]) for key in is_number),
        *([] if is_of_groups else [_column(query, "duration", "Time", True)]),
    ]
    short = shorten_all((column.title for column in columns), MAX_HEADING)
    return [replace(column, short_title=short[column.title]) for column in columns]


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

"""The rows of an experiment's table, each of a run or of a group."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from experiments.models import Experiment, Run
from experiments.objective.standings import Group, Member
from experiments.queries import groups, run_usage, values
from experiments.queries.groups import Spread
from experiments.queries.run_filters import METRIC, PARAMETER
from experiments.queries.table_columns import USAGE_TITLES
from portal.templatetags.pages import brief, duration, literal, number
from portal.templatetags.usage import amount
from portal.web.shortening import shorten_all

MAX_CELL, MAX_REMARK, MAX_TITLE = 40, 90, 500  # characters

_BADGES = {"diverged": "failed", "stopped early": "stopped", "without a result": "warning"}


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
class GroupRow:
    group: Group
    label: str
    badges: list[tuple[str, str]]  # class and text
    ticked: list[Member]  # those that the filter found, which a tick stands for
    cells: list[Cell]


def of_runs(
    experiment: Experiment,
    runs: Sequence[Run],
    params: Sequence[dict[str, Any]],
    is_number: dict[str, bool],
    places: Mapping[int, int],
) -> list[RunRow]:
    """`is_number` has the keys of the columns."""
    ids = [run.pk for run in runs]
    metrics = [it.removeprefix(METRIC) for it in is_number if it.startswith(METRIC)]
    last = values.last_values(experiment, ids, metrics)
    used = run_usage.totals(ids) if any(it in USAGE_TITLES for it in is_number) else {}
    found = [
        {PARAMETER + name: it for name, it in own.items()}
        | {METRIC + tag: it for tag, it in last[pk].items()}
        | {run_usage.COLUMN + name: it for name, it in used.get(pk, {}).items() if it is not None}
        for pk, own in zip(ids, params, strict=True)
    ]
    labels = shorten_all((run.label for run in runs), MAX_CELL)
    return [
        RunRow(
            run,
            "" if run.score is None and not run.group_number else str(places.get(run.pk, "")),
            labels[run.label],
            "paused" if run.is_paused and run.state == "waiting" else run.state,
            [
                Cell("number objective", number(run.objective), run.objective_text),
                *cells,
                Cell("number muted", "" if run.seconds is None else duration(run.seconds)),
                _remark(run.message or run.notes),
            ],
        )
        for run, cells in zip(runs, _cells(found, is_number), strict=True)
    ]


def of_groups(
    experiment: Experiment,
    shown: Sequence[Group],
    params: Sequence[dict[str, Any]],
    is_number: dict[str, bool],
    matching: Collection[int] | None,
) -> list[GroupRow]:
    found = [
        {PARAMETER + name: it for name, it in own.items()} | measured
        for own, measured in zip(params, groups.measured(experiment, shown, is_number), strict=True)
    ]
    labels, rows = shorten_all((group.label for group in shown), MAX_CELL), []
    for group, cells in zip(shown, _cells(found, is_number), strict=True):
        outcomes = Counter(member.outcome for member in group.members)
        badges = [(_BADGES.get(it, it), f"{count:,} {it}") for it, count in outcomes.items()]
        ticked = [it for it in group.members if matching is None or it.pk in matching]
        result = number(None) if group.mean is None else _spread(Spread(group.mean, group.std))
        remarks = [
            group.why_it_ranks_last,
            f"{len(ticked):,} of its runs match the filter." * (len(ticked) < len(group.members)),
        ]
        cells = [
            Cell("number objective", result, group.summary),
            *cells,
            _remark(" ".join(remarks)),
        ]
        rows.append(GroupRow(group, labels[group.label], badges, ticked, cells))
    return rows


def _cells(rows: Sequence[dict[str, Any]], is_number: dict[str, bool]) -> list[list[Cell]]:
    cells: list[list[Cell]] = [[] for _ in rows]
    for key, holds_numbers in is_number.items():
        classes = "number" if holds_numbers else "short"
        texts = [_texts(key, row[key]) if key in row else None for row in rows]
        short = shorten_all((it[0] for it in texts if it), MAX_CELL)
        for own, both in zip(cells, texts, strict=True):
            if both is None:
                own.append(Cell(f"{classes} muted", "\N{EN DASH}"))
            else:
                text, full = _cut(short[both[0]], MAX_TITLE), _cut(both[1], MAX_TITLE)
                own.append(Cell(classes, text, "" if full == text else full))
    return cells


def _texts(key: str, value: Any) -> tuple[str, str]:
    """What a cell shows, and its value in full."""
    plain = value.mean if isinstance(value, Spread) else value
    if key in USAGE_TITLES:
        return amount(key, plain), literal(plain)
    return _spread(value) if isinstance(value, Spread) else brief(value), literal(plain)


def _spread(value: Spread) -> str:
    return number(value.mean) + ("" if value.std is None else f" ± {value.std:.3g}")


def _remark(text: str) -> Cell:
    short = _cut(text := text.strip(), MAX_REMARK)
    return Cell("short muted small", short, "" if short == text else _cut(text, MAX_TITLE))


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 1]}…"

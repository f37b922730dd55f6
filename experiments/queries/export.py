"""Downloads of runs, groups and points. CSV is streamed, and a spreadsheet opens it safely."""

import csv
import io
import json
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import chain

from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header
from django.utils.text import slugify

from experiments.metrics import store
from experiments.models import Experiment, Run, Series
from experiments.objective import standings
from experiments.objective.standings import Standings
from experiments.queries import groups, paper_tables, run_usage, values
from experiments.queries.ranking import Ranking
from experiments.queries.run_filters import METRIC, PARAMETER
from experiments.queries.runs import RunQuery
from experiments.readers.points import Points

WINDOW = 100_000  # points in memory at once, if their steps are evenly spread
GROUP = 200  # short curves, or groups, that are read together

_FIELDS = ("id", "label", "state", "reason", "exit_code", "objective")
_ABOUT_THE_OBJECTIVE = ("objective_metric", "objective_goal")
_OF_GROUP = ("rank", "label", "mean", "std", "count")
_PAPER_TABLES = {
    "markdown": (paper_tables.markdown, "md", "text/markdown"),
    "latex": (paper_tables.latex, "tex", "application/x-tex"),
}
TABLES = ("runs", "groups", *_PAPER_TABLES)
_POINT_COLUMNS = ("run", "label", "tag", "source", "node", "rank", "step", "time", "value")
_FORMULA = re.compile(r"[\t\r]|\s*[-=+@]")
_NEGATIVE = re.compile(r"-([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?")


def table(
    experiment: Experiment, query: RunQuery, kind: str, columns: Iterable[str] = ()
) -> StreamingHttpResponse:
    """`kind` is one of TABLES. Raises `FilterError`."""
    if kind == "runs":
        return _download(f"{experiment.name} runs", _runs(experiment, query.rank(experiment)))
    if kind == "groups":
        selection = groups.select(query, Standings(experiment))
        return _download(f"{experiment.name} groups", _groups(experiment, selection))
    write, suffix, media_type = _PAPER_TABLES[kind]
    text = write(paper_tables.build(experiment, query, columns))
    return _response(experiment.name, suffix, media_type, [text])


def points(name: str, batches: Iterable[Sequence[Run]], tag: str = "") -> StreamingHttpResponse:
    body = chain.from_iterable(_points(batch, tag) for batch in batches)
    return _download(f"{name} points", chain([_lines([_POINT_COLUMNS])], body))


def run_points(run: Run, tag: str = "") -> StreamingHttpResponse:
    return points(f"{run.experiment.name} {run.label}", [[run]], tag)


def safe_cell(value: object) -> str:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    if value is None:
        return ""
    if isinstance(value, datetime):
        return f"{value.astimezone(UTC):%Y-%m-%d %H:%M:%S}"
    text = str(value) if isinstance(value, str | float) else json.dumps(value, ensure_ascii=False)
    return f"'{text}" if _FORMULA.match(text) and not _NEGATIVE.fullmatch(text) else text


def _download(name: str, parts: Iterable[str]) -> StreamingHttpResponse:
    marked = chain(["\N{BYTE ORDER MARK}"], parts)  # without it, Excel assumes the local code page
    return _response(name, "csv", "text/csv", marked)


def _response(
    name: str, suffix: str, media_type: str, parts: Iterable[str]
) -> StreamingHttpResponse:
    filename = f"{slugify(name, allow_unicode=True) or 'table'}.{suffix}"
    headers = {"Content-Disposition": content_disposition_header(True, filename)}
    return StreamingHttpResponse(parts, f"{media_type}; charset=utf-8", headers=headers)


def _lines(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(map(safe_cell, row) for row in rows)
    return text.getvalue()


def _runs(experiment: Experiment, ranked: Ranking) -> Iterator[str]:
    names = values.parameter_names(experiment)
    tags = values.names(values.curves().filter(experiment=experiment))
    named = [*(PARAMETER + name for name in names), *(METRIC + tag for tag in tags)]
    of_group = _OF_GROUP if experiment.grouped_over else ()
    by_run = {pk: it for it in Standings(experiment)[:] for pk in it.runs} if of_group else {}
    yield _lines(
        [
            [
                *_FIELDS,
                *_ABOUT_THE_OBJECTIVE,
                *named,
                "started_utc",
                "finished_utc",
                "seconds",
                "message",
                "notes",
                *(run_usage.COLUMN + name for name in run_usage.TOTALS),
                *(f"group.{field}" for field in of_group),
            ]
        ]
    )
    for batch in ranked.batches():
        ids = [run.pk for run in batch]
        last, used = values.last_values(experiment, ids), run_usage.totals(ids)
        yield _lines(
            [
                *(getattr(run, field) for field in _FIELDS),
                *(getattr(experiment, field) for field in _ABOUT_THE_OBJECTIVE),
                *map(run.params.get, names),
                *map(last[run.pk].get, tags),
                *(run.started_at, run.finished_at, run.seconds, run.message, run.notes),
                *used[run.pk].values(),
                *(getattr(by_run.get(run.pk), field, None) for field in of_group),
            ]
            for run in batch
        )


def _groups(experiment: Experiment, selection: groups.Selection) -> Iterator[str]:
    names = [it for it in values.parameter_names(experiment) if it not in experiment.grouped_over]
    keys = [METRIC + tag for tag in values.names(values.curves().filter(experiment=experiment))]
    named = [PARAMETER + name for name in names]
    named += (f"{key}.{part}" for key in keys for part in groups.Spread._fields)
    yield _lines([[*_OF_GROUP, "failed", "unfinished", *_ABOUT_THE_OBJECTIVE, *named, "runs"]])
    for start in range(0, selection.count(), GROUP):
        batch = selection[start : start + GROUP]
        settings = standings.settings(batch)
        yield _lines(
            [
                *(getattr(group, field) for field in _OF_GROUP),
                *(len(group.failed), len(group.unfinished)),
                *(getattr(experiment, field) for field in _ABOUT_THE_OBJECTIVE),
                *map(settings.get(group.number, {}).get, names),
                *(part for key in keys for part in measured.get(key, (None, None))),
                " ".join(map(str, group.runs)),
            ]
            for group, measured in zip(batch, groups.measured(experiment, batch, keys), strict=True)
        )


def _points(batch: Sequence[Run], tag: str) -> Iterator[str]:
    by_id, place = {run.pk: run for run in batch}, {run.pk: n for n, run in enumerate(batch)}
    found = store.visible(by_id).filter(tag=tag) if tag else store.visible(by_id)
    for one, part in _read(sorted(found, key=lambda it: (place[it.run_id], it.tag, it.pk))):
        start = [one.run_id, by_id[one.run_id].label, one.tag, one.source, one.node, one.rank]
        prefix = _lines([start]).removesuffix("\r\n")
        yield "".join(
            f"{prefix},{step},{time!r},"
            f"{repr(value) if value != -math.inf else safe_cell(value)}\r\n"
            for step, time, value in part.tolist()
        )


def _read(series: Sequence[Series]) -> Iterator[tuple[Series, Points]]:
    for start in range(0, len(series), GROUP):
        group = series[start : start + GROUP]
        short = store.read_many([one for one in group if one.count <= WINDOW // 20])
        for one in group:
            if one.pk in short:
                yield one, short[one.pk]
                continue
            width = (one.last_step - one.first_step) // (one.count // WINDOW + 1) + 1
            for low in range(one.first_step, one.last_step + 1, width):
                yield one, store.read(one, low, min(low + width - 1, one.last_step))

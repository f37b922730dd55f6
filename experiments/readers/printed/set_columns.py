"""A table with a row for each metric and a column for each set, as AllenNLP prints it."""

import re
from typing import Any, NamedTuple

from experiments.readers.printed.batches import StepRule, tag_row
from experiments.readers.printed.logs import Action, RankLog
from experiments.readers.printed.names import NAME, NUMBER, PHASES, NameRole, role_of
from experiments.readers.printed.shapes import MISSING, Getter, LineShape, Numbers, getter

FORMAT = "set_columns"

_BETWEEN_CELLS = re.compile(r"\s*[|\u2502\u2503]\s*|\s{2,}|\t")
_NAME = re.compile(rf"{NAME}(?: \w+){{0,3}}")
_CELL = re.compile(rf"({NUMBER})(%)?|N/A|-+")


class _MetricRow(NamedTuple):
    name: str
    cells: list[tuple[Getter, bool] | None]  # each number, and whether it is a percentage


def learn_header(shape: LineShape) -> Action | None:
    names = [cell.lower() for cell in _cells(shape.body)]
    if names[:1] in (["metric"], ["metrics"], ["name"]):
        del names[0]
    if len(names) < 2 or not all(name in PHASES for name in names):
        return None

    def read(log: RankLog, _numbers: Numbers) -> None:
        log.report = {"format": FORMAT, "phases": [PHASES[name] for name in names]}

    return read


def read_next(log: RankLog, report: dict[str, Any], shape: LineShape, numbers: Numbers) -> bool:
    row = shape.studied(_metric_row)
    if row is None or len(row.cells) != len(report["phases"]):
        if re.search(r"\w", shape.body):  # a rule does not end the table
            close(log, report)
        return False
    for phase, cell in zip(report["phases"], row.cells, strict=True):
        if cell and role_of(row.name) is NameRole.METRIC:
            tags, (get, is_percent) = (f"{phase}_{row.name}",), cell
            tagged = tag_row(tags, frozenset(tags if is_percent else ()))
            log.add(tagged, get(numbers), StepRule.SUMMARY, log.memory.get("epoch", MISSING))
    return True


def close(log: RankLog, _report: dict[str, Any]) -> None:
    log.report = None


def _cells(line: str) -> list[str]:
    return [cell for cell in _BETWEEN_CELLS.split(line.strip()) if cell]


def _metric_row(shape: LineShape) -> _MetricRow | None:
    name, *others = _cells(shape.body) or [""]
    cells = [cell for other in others if (cell := _CELL.fullmatch(other))]
    if not _NAME.fullmatch(name) or len(cells) < len(others):
        return None
    name = name.lower().replace(" ", "_") if " " in name or name[1:].islower() else name
    return _MetricRow(name, [(getter(c[1]), bool(c[2])) if c[1] else None for c in cells])

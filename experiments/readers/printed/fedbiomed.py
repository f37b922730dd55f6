"""Fed-BioMed's researcher prints each node's values as a report of several lines."""

import re
from typing import Any, NamedTuple

from experiments.readers.printed.batches import StepRule, tag_row
from experiments.readers.printed.logs import Action, RankLog
from experiments.readers.printed.names import NUMBER
from experiments.readers.printed.shapes import (
    MISSING,
    Getter,
    LineShape,
    Numbers,
    as_printed,
    getter,
)

FORMAT = "fedbiomed"

_TITLE = re.compile(r"TRAINING|VALIDATION ON (?:GLOBAL|LOCAL) UPDATES")
_NODE = re.compile(r"\s+NODE_ID: (\S+)")
_POSITION = re.compile(r"\s+(?:Round (\d+))?[ |]*(?:Epoch: (\d+))?[ |]*Iteration: (\d+)/(\d+) ")
_VALUE = re.compile(rf"\s+(?!Node Name)([^:|]{{1,80}}): ({NUMBER})$")
_EPOCHS_IN_A_ROUND = 10**6


class _ReportLine(NamedTuple):
    node: str | None = None
    get_position: Getter | None = None
    name: str | None = None
    get_value: Getter | None = None


def learn(shape: LineShape) -> Action | None:
    if not (shape.prefix and _TITLE.fullmatch(shape.body)):
        return None

    def read(log: RankLog, _numbers: Numbers) -> None:
        log.report = {"format": FORMAT, "title": shape.body}

    return read


def read_next(log: RankLog, report: dict[str, Any], shape: LineShape, numbers: Numbers) -> bool:
    line = shape.studied(_study)
    if line is None or not (line.node or "node" in report):
        close(log, report)
        return False
    if line.node:
        report["node"] = as_printed(line.node, numbers)
    elif line.get_position:
        round_, epoch, step, total = line.get_position(numbers)
        passes = max(int(round_[:6]), 0) * _EPOCHS_IN_A_ROUND + max(int(epoch[:6]), 0)
        report["position"] = [step, passes, total]
    elif line.name and line.get_value:
        # Validations are named as in its event files, since there are two in each round.
        name, title = as_printed(line.name, numbers), report["title"]
        tag = name.lower() if title == "TRAINING" else f"{title}/{name}"
        position = report.get("position")
        rule = StepRule.RUN_ON if position else StepRule.NEXT
        row = tag_row((tag,), node=report["node"])
        log.add(row, line.get_value(numbers), rule, *position or [MISSING])
    return True


def close(log: RankLog, _report: dict[str, Any]) -> None:
    log.report = None


def _study(shape: LineShape) -> _ReportLine | None:
    if node := _NODE.match(shape.text):
        return _ReportLine(node=node[1])
    if position := _POSITION.match(shape.text):
        return _ReportLine(get_position=getter(*position.groups()))
    if value := _VALUE.match(shape.text):
        return _ReportLine(name=value[1], get_value=getter(value[2]))
    return _ReportLine() if re.match(r"\s+\w", shape.text) else None

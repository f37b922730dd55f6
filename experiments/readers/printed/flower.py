"""Flower's server: its own evaluation in each round, and the clients' in the closing history."""

import re
from typing import Any

from experiments.readers.printed.batches import StepRule, tag_row
from experiments.readers.printed.dicts import ITEM
from experiments.readers.printed.logs import Action, RankLog
from experiments.readers.printed.names import NAME, NUMBER, WRAPPER
from experiments.readers.printed.shapes import Getter, LineShape, Numbers, getter

FORMAT = "flower"

_PROGRESS = re.compile(rf"fit progress: \((\d+), (?:{WRAPPER})?({NUMBER})\]?\)?, (\{{.*\}}), ")
_HISTORY = re.compile(r"History \((?:loss|metrics), (distributed|centralized)(, fit)?[^)]*\):$")
_ENTRY = re.compile(
    rf"'(?P<name>{NAME})': \[|(?:round (?P<round>\d+): |\((?P<pair>\d+), )(?P<number>{NUMBER})"
)

_Entry = tuple[str | None, Getter | None]  # a metric's name, or a round and its value


def learn(shape: LineShape) -> Action | None:
    if progress := _PROGRESS.search(shape.body):
        values = dict(ITEM.findall(progress[3])) | {"loss": progress[2]}
        row, get = tag_row(tuple(values)), getter(progress[1], *values.values())

        def read_progress(log: RankLog, numbers: Numbers) -> None:
            round_, *taken = get(numbers)
            log.add(row, taken, StepRule.RUN_ON, round_)

        return read_progress
    if history := _HISTORY.search(shape.body):
        # The centralized history repeats the progress lines.
        start = None if history[1] == "centralized" else "train_" if history[2] else "val_"

        def read_title(log: RankLog, _numbers: Numbers) -> None:
            log.report = {"format": FORMAT, "start": start, "name": "loss"}

        return read_title
    return None


def read_next(log: RankLog, report: dict[str, Any], shape: LineShape, numbers: Numbers) -> bool:
    entries = shape.studied(_entries)
    for name, get in entries:
        report["name"] = name or report["name"]
        if get and report["start"]:
            round_, number = get(numbers)
            row = tag_row((report["start"] + report["name"],))
            log.add(row, (number,), StepRule.RUN_ON, round_)
    if not entries or "History (" in shape.body:  # some versions put no line end before a title
        close(log, report)
    return log.report is not None


def close(log: RankLog, _report: dict[str, Any]) -> None:
    log.report = None


def _entries(shape: LineShape) -> list[_Entry]:
    if not re.match(r"\s*(?:round \d|[({'\[])", shape.body):
        return []
    return [
        (one["name"], None if one["name"] else getter(one["round"] or one["pair"], one["number"]))
        for one in _ENTRY.finditer(shape.body)
    ]

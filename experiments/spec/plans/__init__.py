"""Plans: one row for each run."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from clusters.text import decode, shown
from clusters.yaml_reader import read_yaml_list
from experiments.spec.attachments import Attachment, attachment, errors_with_filename
from experiments.spec.limits import MAX_RUNS
from experiments.spec.plans.json_rows import json_rows, skip_gap
from experiments.spec.plans.rows import (
    TOO_MANY,
    PlannedRun,
    Row,
    default_label,
    label_rows,
    parameter_names,
)
from experiments.spec.tables import is_workbook, read_table

__all__ = ["PlannedRun", "default_label", "parameter_names", "read_plan"]


def read_plan(value: object) -> list[PlannedRun]:
    if file := attachment(value):
        with errors_with_filename(file.filename):
            return label_rows(_rows(file))
    if not isinstance(value, list):
        raise ValueError(f"expected a list with a mapping for each run, not {shown(value)}")
    if len(value) > MAX_RUNS:
        raise ValueError(TOO_MANY)
    return label_rows(Row(f"entry {number}", row) for number, row in enumerate(value, 1))


def _rows(file: Attachment) -> Iterable[Row]:
    """The content decides the format, since CANDLE's plans come under any extension."""
    if not is_workbook(file.content):
        text = decode(file.content)
        suffix = PurePosixPath(file.filename.lower()).suffix
        start = text[skip_gap(text, 0) :][:100]
        if suffix in (".yaml", ".yml") or re.match(r"(-|---)\s|%YAML", start):
            entries = read_yaml_list(text, lambda path: _is_id(path[1:]))
            return (Row(f"line {line}", entry) for line, entry in entries)
        is_table = suffix in (".csv", ".tsv") and not re.match(r'[\[\s]*\{\s*"', start)
        looks_like_json = start.startswith("[") or re.search(r"(?m)^[ \t]*+\{", text)
        if not is_table and (suffix in (".json", ".jsonl") or looks_like_json):
            return json_rows(text)
    rows = read_table(file.content, is_text=lambda name: _is_id((name,)))
    return (Row(f"line {line}", cells) for line, cells in rows)


def _is_id(path: tuple[str, ...]) -> bool:
    return [key.strip().lower() for key in path] == ["id"]

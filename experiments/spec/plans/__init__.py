"""Plans: one row for each run."""

from experiments.spec.attachments import attachment, naming
from experiments.spec.markup import read_json
from experiments.spec.plans.rows import PlannedRun, Row, default_label, label_rows, parameter_names
from experiments.spec.text import decode

__all__ = ["PlannedRun", "default_label", "parameter_names", "read_plan"]


def read_plan(value: object) -> list[PlannedRun]:
    if file := attachment(value):
        with naming(file.filename):
            lines = enumerate(decode(file.content).split("\n"), 1)
            return label_rows(Row(f"line {n}", read_json(it)) for n, it in lines if it.strip())
    if not isinstance(value, list):
        raise ValueError("expected a list with one mapping for each run, or a file")
    return label_rows(Row(f"entry {n}", row) for n, row in enumerate(value, 1))

"""Charts as files."""

from pathlib import Path
from typing import Any

from qboard import outputs
from qboard.connection import Connection
from qboard.errors import Invalid

OF_RUN = ("usage", "timeline")
OF_EXPERIMENT = ("progress", "importance", "parameter", "parallel")
KINDS = ("curves", *OF_RUN, *OF_EXPERIMENT)


def save(
    api: Connection, target: Path, kind: str, experiments: list[int], runs: list[int], **query: Any
) -> Path:
    if (file_type := target.suffix.lower()[1:]) not in ("svg", "pdf"):
        raise Invalid(f"{target} must end in .svg or .pdf.")
    if kind not in KINDS:
        raise Invalid(f"There is no kind of chart {kind!r}. Choose from {', '.join(KINDS)}.")
    if kind in OF_EXPERIMENT:
        if runs or len(experiments) != 1:
            raise Invalid(f"A {kind} chart is of one experiment.")
        route = f"experiments/{experiments[0]}/analysis/figure/"
    elif len(runs) == 1 and not experiments:
        route = f"runs/{runs[0]}/figure/"
    elif kind in OF_RUN:
        raise Invalid(f"A {kind} chart is of one run.")
    elif runs or experiments:
        route, query = "overlay/figure/", query | {"experiment": experiments, "run": runs}
    else:
        raise Invalid("Give the experiments or the runs to draw.")
    outputs.save(api.pieces(route, chart=kind, format=file_type, **query), target)
    return target

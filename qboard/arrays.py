"""Curves as numpy arrays, and runs as a DataFrame."""

from __future__ import annotations

import io
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    from numpy.typing import NDArray

    from qboard.connection import Connection
    from qboard.json_type import Json

_FIELDS = [
    "id",
    "label",
    "state",
    "reason",
    "exit_code",
    "objective",
    "objective_metric",
    "objective_goal",
]
_GROUP_FIELDS = ["rank", "label", "mean", "std", "count", "runs", "failed", "unfinished"]
_TIMES = ["started_at", "finished_at"]


@dataclass(frozen=True, eq=False)
class Series:
    """One metric of one source: a rank, a federated node or an event directory."""

    tag: str
    source: str
    node: str | None
    rank: int | None
    steps: NDArray[np.int64]
    times: NDArray[np.float64]  # seconds since the epoch
    values: NDArray[np.float64]


def series(found: Json) -> Series:
    import numpy as np

    return Series(
        **{key: found[key] for key in ("tag", "source", "node", "rank")},
        steps=np.array(found["steps"], np.int64),
        times=np.array(found["times"], np.float64),
        values=np.fromiter(map(float, found["values"]), np.float64),
    )


def frame(api: Connection, experiment: int, query: Json) -> pd.DataFrame:
    _require_pandas()
    import pandas as pd

    # The list of runs has the parameters' types, and the export has the last metrics and usage.
    export = io.BytesIO(b"".join(api.pieces(f"experiments/{experiment}/export/", **query)))
    metrics = pd.read_csv(
        export,
        usecols=lambda name: name == "id" or name.startswith(("metrics.", "usage.", "group.")),
        dtype=str,
        keep_default_na=False,
    )
    metrics = metrics.set_index(metrics.pop("id").astype("int64"))
    labels = metrics.filter(items=["group.label"])
    metrics = metrics.drop(columns=labels.columns).map(_number).astype(float).join(labels)
    runs = list(api.rows("runs/", experiment=experiment, **query))
    table = pd.DataFrame(runs, columns=[*_FIELDS, *_TIMES, "message", "url"])
    table = table.astype({"id": "int64", "exit_code": "Int64"}).set_index("id")
    table["objective"] = table["objective"].astype(float)
    for name in _TIMES:
        table[name] = pd.to_datetime(table[name], utc=True, format="ISO8601")
    params = pd.DataFrame([run["params"] for run in runs], table.index).add_prefix("params.")
    parts = [
        table[_FIELDS[1:]],
        params,
        metrics.reindex(table.index),
        table.drop(columns=_FIELDS[1:]),
    ]
    return pd.concat(parts, axis="columns")


def group_frame(groups: list[Json]) -> pd.DataFrame:
    _require_pandas()
    import pandas as pd

    table = pd.DataFrame(groups, columns=["id", *_GROUP_FIELDS]).set_index("id")
    table = table.astype({"rank": "Int64", "mean": float, "std": float})
    params = pd.DataFrame([group["params"] for group in groups], table.index)
    return pd.concat([table, params.add_prefix("params.")], axis="columns")


def _require_pandas() -> None:
    try:
        import pandas  # noqa: F401
    except ImportError:
        advice = "Install it with `pip install pandas`, or take the records of `runs()`."
        raise ImportError(f"A DataFrame needs pandas. {advice}", name="pandas") from None


def _number(cell: str) -> float:
    return float(cell.removeprefix("'") or "nan")  # the export guards -inf from spreadsheets

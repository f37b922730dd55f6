"""Results that a search starts from: an earlier experiment's, or a restart CSV's."""

import math
from typing import Any

from experiments.spec.values import Params, read_params

Results = list[tuple[Params, float]]  # NaN stands for a failed run
WarmStart = int | Results


def read_warm_start(value: Any, space: dict[str, Any]) -> WarmStart:
    if isinstance(value, list):
        return [
            (read_params(row["params"]), math.nan if row["y"] is None else row["y"])
            for row in value
        ]
    return int(value)


def write_warm_start(results: Results) -> list[Params]:
    return [{"params": params, "y": None if math.isnan(y) else y} for params, y in results]

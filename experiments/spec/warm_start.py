"""Results that a search starts from: an earlier experiment's, or a restart CSV's."""

import json
import math
from collections.abc import Iterable
from typing import Any

from clusters.text import shown
from experiments.spec.attachments import attachment, errors_with_filename
from experiments.spec.limits import MAX_RUNS
from experiments.spec.spaces.parameters import Parameter, build_space
from experiments.spec.tables import read_table
from experiments.spec.values import Params, read_params

Results = list[tuple[Params, float]]  # NaN stands for a failed run
WarmStart = int | Results

_NO_RESULT = ("na", "nan", "inf", "-inf")
_CANDLE_NAN = 999999999


def read_warm_start(value: object, space: dict[str, Any]) -> WarmStart:
    if isinstance(value, int | str) and str(value).strip().isdecimal():
        if not 0 < float(value) < 2**53:
            raise ValueError(f"{shown(value)} is not an experiment's id")
        return int(value)
    if file := attachment(value):
        with errors_with_filename(file.filename):
            rows = read_table(file.content, is_text=lambda name: False)
            if not any("y" in row or "Y" in row for _, row in rows):
                raise ValueError("has no results in a column named y")
            entries = ((f"line {line}", row, row.get("y", row.get("Y"))) for line, row in rows)
            return _results(entries, space)
    if isinstance(value, list) and 0 < len(value) <= MAX_RUNS and all(map(_is_result, value)):
        numbered = enumerate(value, 1)
        return _results(((f"entry {n}", it["params"], it["y"]) for n, it in numbered), space)
    raise ValueError(f"expected an experiment's id or a CSV file, not {shown(value)}")


def write_warm_start(results: Results) -> list[Params]:
    return [{"params": params, "y": None if math.isnan(y) else y} for params, y in results]


def _is_result(entry: object) -> bool:
    return isinstance(entry, dict) and entry.keys() == {"params", "y"}


def _results(entries: Iterable[tuple[str, Any, object]], space: dict[str, Any]) -> Results:
    parameters = build_space(space).parameters
    results = []
    for place, row, y in entries:
        try:
            cells = read_params(row)
            point = {it.name: _value(it, space[it.name], cells) for it in parameters}
            results.append(({k: v for k, v in point.items() if v is not None}, _objective(y)))
        except ValueError as error:
            raise ValueError(f"{place}: {error}") from None
    return results


def _objective(y: object) -> float:
    if y is None or y == _CANDLE_NAN or str(y).lower() in _NO_RESULT:
        return math.nan
    if isinstance(y, bool) or not isinstance(y, int | float):
        raise ValueError(f"y is {shown(y)}, which is not a number")
    return float(y)


def _value(parameter: Parameter, definition: dict[str, Any], cells: Params) -> object:
    """The cell as the space spells it, or None where the parameter is inactive."""
    name = parameter.name
    cell = cells.get(name)
    if parameter.is_vector and cell is None and f"{name}1" in cells:  # as mlrMBO writes vectors
        cell = [cells.get(f"{name}{n}") for n in range(1, len(parameter.axes) + 1)]
    if cell is None or (cell == "NA" and cell not in definition.get("values", ())):
        if parameter.condition or None in definition.get("values", ()):
            return None
        if parameter.size == 1:
            return next(parameter.levels())[1]
        raise ValueError(f"there is no value for {name}")
    for spelling in _spellings(cell):
        if (positions := parameter.locate(spelling)) is None:
            continue
        if parameter.size is None and ("trafo" not in definition or _inside(positions)):
            return spelling if parameter.is_vector else float(spelling)
        if _inside(positions) and (level := parameter.at(positions)[1]) == spelling:
            return level
        if definition["type"] != "categorical" and "trafo" not in definition:
            return spelling  # beyond today's bounds, but it still informs the model
    advice = ". Give the value after its trafo" if "trafo" in definition else ""
    raise ValueError(f"{name} is {shown(cell)}, which is not in the space{advice}")


def _inside(positions: list[float]) -> bool:
    return all(0 <= position <= 1 for position in positions)


def _spellings(cell: Any) -> list[Any]:
    """R and spreadsheets do not keep 1, "1" and TRUE apart."""
    if isinstance(cell, bool):
        return [cell, int(cell), str(cell), str(cell).upper(), str(cell).lower()]
    if isinstance(cell, int | float):
        return [cell, json.dumps(cell), *([bool(cell)] if cell in (0, 1) else [])]
    return [cell]

"""Parameters, a plan and a search space as rows of inputs.

A row's inputs have the same names as the other rows', and are told apart by their order.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from django.utils.datastructures import MultiValueDict

from clusters.text import shown
from portal.web.form import cells

Values = MultiValueDict[str, str]
Columns = dict[str, list[str]]

PARAMS = ("name", "value")
_RARE = ("step", "ordered", "len", "requires", "trafo")
SPACE = ("name", "type", "low", "high", "log", "values", *_RARE)
_OF_A_RANGE, _OF_A_CHOICE = ("low", "high", "log", "step"), ("values", "ordered")
_SELECTS = ("type", "log", "ordered")
_READERS: dict[str, Callable[[str], Any]] = {
    **dict.fromkeys(("low", "high", "step", "len"), cells.read_number),
    **dict.fromkeys(("log", "ordered"), cells.read_value),
    **dict.fromkeys(
        ("type", "requires", "trafo"), lambda text: cells.straighten_quotes(text.strip())
    ),
    "values": cells.read_values,
}


@dataclass(frozen=True)
class InputError:
    input: str  # empty for the form as a whole
    message: str
    index: int = 0  # among the inputs of that name


def table(values: Values, prefix: str, columns: tuple[str, ...]) -> list[dict[str, str]]:
    lists = [values.getlist(f"{prefix}_{column}") for column in columns]
    return [dict(zip(columns, row, strict=True)) for row in zip_longest(*lists, fillvalue="")]


def plan_table(values: Values) -> tuple[list[str], list[tuple[str, list[str]]]]:
    """The parameters' names, and each run's label and cells."""
    names, typed = values.getlist("plan_column"), values.getlist("plan_cell")
    width = len(names)
    labels = enumerate(values.getlist("plan_id"))
    return names, [(label, typed[n * width : (n + 1) * width]) for n, label in labels]


def read_name(text: str) -> str:
    """A parameter's name, which may have been copied from a command line with its dashes."""
    return re.sub(r"^(--+|[\u2013\u2014])(?=\w)", "", cells.read_word(text))


def read_params(values: Values, input_errors: list[InputError]) -> dict[str, Any]:
    params = {}
    for index, name, row in _named(table(values, "params", PARAMS), "params", input_errors):
        try:
            if not cells.trimmed(row["value"]):
                raise ValueError(f'{name} has no value. For empty text, write ""')
            params[name] = cells.read_value(row["value"])
        except ValueError as error:
            input_errors.append(InputError("params_value", str(error), index))
    return params


def write_params(params: dict[str, Any]) -> Columns:
    written = [cells.write_value(value) for value in params.values()]
    return {"params_name": list(params), "params_value": written}


def read_space(values: Values, input_errors: list[InputError]) -> dict[str, Any]:
    space: dict[str, Any] = {}
    for index, name, row in _named(table(values, "space", SPACE), "space", input_errors):
        hidden = _OF_A_RANGE if row["type"] == "categorical" else _OF_A_CHOICE
        space[name] = {}
        for key in SPACE[1:]:
            try:
                if key not in hidden and cells.trimmed(row[key]):
                    space[name][key] = _READERS[key](row[key])
            except ValueError as error:
                input_errors.append(InputError(f"space_{key}", str(error), index))
    return space


def write_space(space: dict[str, Any]) -> Columns:
    def written(key: str, value: Any) -> str:
        if key == "type" and value not in ("float", "int", "categorical"):
            raise ValueError("no row has such a type")
        if key in ("log", "ordered"):
            return "true" if value is True else ""
        if value is None or key in ("type", "requires", "trafo"):
            return str(value or "")
        return cells.write_values(value) if key == "values" else cells.write_value(value)

    rest = {
        f"space_{key}": [written(key, it.get(key)) for it in space.values()] for key in SPACE[1:]
    }
    return {"space_name": list(space)} | rest


def read_plan(values: Values, input_errors: list[InputError]) -> list[dict[str, Any]]:
    typed_names, rows = plan_table(values)
    names = [read_name(name) for name in typed_names]
    for column, name in enumerate(names):
        if name.lower() == "id":
            input_errors.append(
                InputError("plan_column", "id is the first column, the label", column)
            )
        elif name and names.index(name) < column:
            input_errors.append(InputError("plan_column", f"{shown(name)} is given twice", column))
        elif not name and any(cells.trimmed("".join(it[column : column + 1])) for _, it in rows):
            input_errors.append(InputError("plan_column", f"Name column {column + 2}", column))
    plan = []
    for number in filled_plan_rows(values):
        label, texts = rows[number]
        run: dict[str, Any] = {"id": label.strip()} if label.strip() else {}
        for column, (name, text) in enumerate(zip(names, texts, strict=False)):
            try:
                if name and cells.trimmed(text):
                    run[name] = cells.read_value(text)
            except ValueError as error:
                message = f"Row {number + 1}, {name}: {error}"
                input_errors.append(InputError("plan_cell", message, number * len(names) + column))
        plan.append(run)
    return plan


def filled_plan_rows(values: Values) -> list[int]:
    rows = enumerate(plan_table(values)[1])
    return [number for number, (label, texts) in rows if cells.trimmed(label + "".join(texts))]


def write_plan(plan: list[dict[str, Any]]) -> Columns:
    names = list(dict.fromkeys(name for run in plan for name in run if name != "id"))
    if len(plan) * len(names) > 2000:
        raise ValueError("too many cells for a page")
    typed = [cells.write_value(run[it]) if it in run else "" for run in plan for it in names]
    labels = [str(run.get("id", "")) for run in plan]
    return {"plan_column": names, "plan_id": labels, "plan_cell": typed}


def _named(
    rows: list[dict[str, str]], prefix: str, input_errors: list[InputError]
) -> Iterator[tuple[int, str, dict[str, str]]]:
    """The rows with their index and name. Empty rows are skipped."""
    seen = set()
    for index, row in enumerate(rows):
        name = read_name(row["name"])
        if name in seen:
            input_errors.append(
                InputError(f"{prefix}_name", f"{shown(name)} is given twice", index)
            )
        elif name:
            seen.add(name)
            yield index, name, row
        elif any(cells.trimmed(text) for key, text in row.items() if key not in _SELECTS):
            input_errors.append(InputError(f"{prefix}_name", "Name this parameter", index))

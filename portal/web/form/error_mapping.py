"""Which input each of the experiment file's problems belongs to."""

import re

from experiments.spec import Problem
from portal.web.form import labels, rows, to_document
from portal.web.form.inputs import INPUTS, is_active
from portal.web.form.rows import InputError, Values

_KEYS = {name: it.key for name, it in INPUTS.items()} | to_document.ATTACHED
_KEYS |= {"params": "params", "notify": "notify"}
_PREDICATES = ("is ", "must ", "has ", "needs ", "holds ", "asks ", "lists ", "cannot ")


def map_to_input(problem: Problem, values: Values) -> InputError:
    if values.get("view") == "yaml":
        return InputError("yaml", str(_reworded(problem, values)))
    problem = _reworded(problem, values)
    problem = Problem(problem.field, labels.for_keys(problem.message))
    if _is_in(to_document.typed_yaml(values, "extra", []), problem.field):
        return InputError("extra", str(problem))
    shown = {name: key for name, key in _KEYS.items() if is_active(key, values)}
    above = [name for name, key in shown.items() if f"{problem.field}.".startswith(f"{key}.")]
    if not above:
        below = (name for name, key in shown.items() if key.startswith(f"{problem.field}."))
        name = next(below, "")
        return InputError(name, sentence(problem.message) if name else str(problem))
    name = max(above, key=lambda it: len(shown[it]))
    within = problem.field.removeprefix(shown[name]).lstrip(".")
    if name in ("plan", "space") and to_document.kept(values, name) is None:
        found = _in_plan(problem, values) if name == "plan" else _in_space(within, problem, values)
        if found:
            return found
    return InputError(name, f"{within}: {problem.message}" if within else sentence(problem.message))


def sentence(message: str) -> str:
    return f"This {message}" if message.startswith(_PREDICATES) else message


def _reworded(problem: Problem, values: Values) -> Problem:
    """Reword the messages that were written for clients of the API."""
    where = " in the Form view" if values.get("view") == "yaml" else ""
    name, is_only_a_name, _ = problem.message.partition(" is only a file's name")
    if is_only_a_name:
        return Problem(problem.field, f"Choose the file {name}{where}")
    if problem.field == "code.upload" and " id " in problem.message:
        return Problem(problem.field, f"This code is not here. Choose its files{where}")
    return problem


def _is_in(extra: object, field: str) -> bool:
    for part in field.split("."):
        if not isinstance(extra, dict):
            return True
        if part not in extra:
            return False
        extra = extra[part]
    return True


def _in_plan(problem: Problem, values: Values) -> InputError | None:
    filled = rows.filled_plan_rows(values)
    if not (found := re.match(r"entry (\d+): ", problem.message)) or int(found[1]) > len(filled):
        return None

    def as_row(entry: re.Match[str]) -> str:
        return f"row {filled[min(int(entry[1]), len(filled)) - 1] + 1}"

    message = re.sub(r"(?:^|(?<=used on ))entry (\d+)", as_row, problem.message)
    return InputError("plan_id", f"R{message[1:]}", filled[int(found[1]) - 1])


def _in_space(within: str, problem: Problem, values: Values) -> InputError | None:
    names = [rows.read_name(name) for name in values.getlist("space_name")]
    name, _, key = within.rpartition(".")
    if name in names and key in rows.SPACE:
        return InputError(f"space_{key}", f"{key}: {problem.message}", names.index(name))
    if within and within in names:
        return InputError("space_name", sentence(problem.message), names.index(within))
    return None

"""Convert the form's values to an experiment file."""

import json
from typing import Any

from experiments.spec import SpecError, chains, loads
from portal.web.form import rows
from portal.web.form.inputs import INPUTS, OCCASIONS, SWITCHES, is_active
from portal.web.form.rows import InputError, Values

# What can come as a file, and its key.
ATTACHED = {"plan": "plan", "space": "search.space", "warm_start": "search.warm_start"}

NO_FILES = InputError(
    "files", "Choose files or a folder. If the program needs none, choose No code"
)
NO_COMMAND = InputError("command", "This is required")

Document = dict[str, Any]


def read(values: Values) -> tuple[Document, list[InputError]]:
    """Inputs with errors are left out of the file."""
    input_errors: list[InputError] = []
    if values.get("view") == "yaml":
        return typed_yaml(values, "yaml", input_errors), input_errors
    document: Document = {}
    for name, given in INPUTS.items():
        text = values.get(name) or ""
        if not text.strip() or text == given.default or not is_active(given.key, values):
            continue
        try:
            value = {} if name in SWITCHES and text == "true" else given.kind.read(text)
        except ValueError as error:
            input_errors.append(InputError(name, str(error)))
            continue
        if value not in ({}, []) or name in SWITCHES:
            put(document, given.key, value)
    _read_rows(values, document, input_errors)
    if values.get("notify") == "never":
        document["notify"] = False
    elif values.get("notify") == "chosen":
        document["notify"] = [it for it in OCCASIONS if it in values.getlist("notify_on")]
    _merge(document, typed_yaml(values, "extra", input_errors), input_errors)
    for name in SWITCHES:
        if get(document, INPUTS[name].key) == {}:
            put(document, INPUTS[name].key, True)
    return document, input_errors


def missing(values: Values, document: Document) -> list[InputError]:
    """A choice whose input is empty would quietly give another experiment than was meant."""
    needed = [
        ("code.upload", "code", NO_FILES),
        ("code.git", "code", InputError("git", "This is required")),
        ("code.path", "code", InputError("path", "This is required")),
        ("command", chains.KEY if chains.KEY in document else "command", NO_COMMAND),
        ("script", "script.text", InputError("script", "Paste the script, or choose its file")),
        ("candle", "candle", InputError("candle_script", "This is required")),
        ("plan", "plan", InputError("plan", "Fill in a row, or choose a file")),
        ("search", "search.space", InputError("space", "Fill in a row, or choose a file")),
    ]
    if values.get("view") == "yaml":
        return []
    return [
        it for key, filled, it in needed if is_active(key, values) and not get(document, filled)
    ]


def typed_yaml(values: Values, name: str, input_errors: list[InputError]) -> Document:
    text = values.get(name) or ""
    try:
        return loads(text) if text.strip() else {}
    except SpecError as error:
        input_errors += [InputError(name, str(problem)) for problem in error.problems]
        return {}


def kept(values: Values, name: str) -> Any:
    """A value that fits no rows is kept between requests as JSON, in a checkbox's value."""
    try:
        return json.loads(values.get(f"{name}_kept") or "null")
    except (ValueError, RecursionError):
        return None


def get(document: Any, key: str) -> Any:
    for part in key.split("."):
        document = document.get(part) if isinstance(document, dict) else None
    return document


def put(document: Document, key: str, value: object) -> None:
    *sections, last = key.split(".")
    for section in sections:
        if not isinstance(document.get(section), dict):
            document[section] = {}
        document = document[section]
    document[last] = value


def _read_rows(values: Values, document: Document, input_errors: list[InputError]) -> None:
    if params := rows.read_params(values, input_errors):
        document["params"] = params
    readers = {"plan": rows.read_plan, "space": rows.read_space}
    for name, key in ATTACHED.items():
        if not is_active(key, values):
            continue
        if (value := kept(values, name)) is None and name in readers:
            value = readers[name](values, input_errors) or None
        if value is not None and get(document, key) is not None:
            input_errors.append(InputError(name, "Give an experiment's number or a file, not both"))
        elif value is not None:
            put(document, key, value)


def _merge(
    document: Document, extra: Document, input_errors: list[InputError], within: str = ""
) -> None:
    for key, value in extra.items():
        present = document.setdefault(key, value)
        if present is not value and isinstance(present, dict) and isinstance(value, dict):
            _merge(present, value, input_errors, f"{within}{key}.")
        elif str(present) != str(value):
            input_errors.append(
                InputError("extra", f"{within}{key} is also given above. Remove one")
            )

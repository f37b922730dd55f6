"""An experiment file as the form's values. Keys with no input go under "Other settings"."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from clusters.text import decode
from experiments.spec import yaml_writer
from experiments.spec.attachments import attachment
from experiments.spec.batch.script import is_script_text
from experiments.spec.fields import plain_key
from experiments.spec.plans import read_plan
from experiments.spec.spaces import read_space, read_space_file
from portal.web.form import rows
from portal.web.form.inputs import DEFAULTS, INPUTS, OCCASIONS, SWITCHES, is_active
from portal.web.form.rows import Columns, InputError, Values
from portal.web.form.to_document import ATTACHED, Document

MAX_ROWS = 150  # of each table, which keeps a form within Django's limit on fields
_SECTIONS = {it.path[:n] for it in INPUTS.values() for n in range(1, len(it.path))}
_SWITCHED = {"true": "true", "yes": "true", "on": "true", "false": "", "no": "", "off": ""}
_KEPT_WHEN_EMPTY = (*SWITCHES, "notify", "plan", "space")

Leaves = dict[tuple[str, ...], Any]


def write(document: Document) -> Values:
    left = dict(_leaves(document, ()))
    if is_script_text(left.get(("script",))):
        left["script", "text"] = left.pop(("script",))
    if isinstance(left.get(("after",)), int | str):
        left["after", "experiment"] = left.pop(("after",))
    values = Values({name: [choice] for name, choice in _choices(left).items()})
    for name, given in INPUTS.items():
        if not is_active(given.key, values):
            continue
        if name in SWITCHES:
            values[name] = _switch(left, given.path)
        elif given.path in left and (text := given.kind.text_for(left[given.path])) is not None:
            values[name] = text.lower() if text.lower() in given.choices else text
            del left[given.path]
    if columns := _as_rows(left.get(("params",)), rows.write_params, rows.read_params):
        _set_columns(values, columns)
        del left["params",]
    for name, key in ATTACHED.items():
        if is_active(key, values) and (path := tuple(key.split("."))) in left:
            fill(values, name, left.pop(path))
    _notify(left, values)
    values["extra"] = yaml_writer.dumps(_nested(left))
    return values


def fill(values: Values, name: str, value: object) -> None:
    """Put a plan or a space, which may be a file, in the rows if they can hold it."""
    columns: Columns | None = None
    if name == "plan":
        columns = _as_rows(value, rows.write_plan, rows.read_plan)
        columns = columns or _as_rows(_plain_plan(value), rows.write_plan, rows.read_plan)
    elif name == "space":
        columns = _as_rows(value, rows.write_space, rows.read_space)
        columns = columns or _as_rows(_plain_space(value), rows.write_space, rows.read_space)
    values[f"{name}_kept"] = "" if columns else json.dumps(value)
    _set_columns(values, columns or {})


def _set_columns(values: Values, columns: Columns) -> None:
    for column, texts in columns.items():
        values.setlist(column, texts)


def _as_rows(
    value: Any, write: Callable[[Any], Columns], read: Callable[[Values, list[InputError]], Any]
) -> Columns | None:
    """The rows, if they read back as exactly this value."""
    with suppress(ValueError, TypeError, AttributeError):
        if 0 < len(value) <= MAX_ROWS:
            columns, input_errors = write(value), list[InputError]()
            again = read(Values(columns), input_errors)
            both = {json.dumps(it, sort_keys=True) for it in (value, again)}
            breaks_a_line = any(set(it) & set("\r\n") for texts in columns.values() for it in texts)
            if len(both) == 1 and not input_errors and not breaks_a_line:
                return columns
    return None


def _plain_plan(value: object) -> list[Document] | None:
    with suppress(ValueError):
        return [{"id": run.label, **run.params} for run in read_plan(value)]
    return None


def _plain_space(value: Any) -> Document | None:
    with suppress(ValueError):
        if file := attachment(value):
            return read_space_file(file.filename, decode(file.content))
        return read_space(value)
    return None


def _leaves(mapping: Document, within: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    spellings = [plain_key(key) for key in mapping]
    is_unambiguous = len(set(spellings)) == len(spellings)
    for (typed, value), usual in zip(mapping.items(), spellings, strict=True):
        path = (*within, usual if is_unambiguous else typed)
        if path in _SECTIONS and isinstance(value, dict) and value:
            yield from _leaves(value, path)
        elif value not in (None, "") and (value not in ([], {}) or path[-1] in _KEPT_WHEN_EMPTY):
            yield path, value


def _choices(left: Leaves) -> dict[str, str]:
    tops = {path[0] for path in left}
    found: dict[str, list[str]] = {
        "source": [it for it in ("upload", "git", "path") if ("code", it) in left],
        "program": [it for it in ("command", "script", "candle") if it in tops],
        "kind": [it for it in ("search", "plan") if it in tops],
    }
    chosen = {group: choices[0] for group, choices in found.items() if choices}
    return DEFAULTS | {"source": "none"} | chosen


def _switch(left: Leaves, path: tuple[str, ...]) -> str:
    if path not in left:
        return "true" if any(it[:-1] == path for it in left) else "false"
    state = "true" if left[path] == {} else _SWITCHED.get(str(left[path]).strip().lower())
    if state is not None:
        del left[path]
    return state or "false"


def _notify(left: Leaves, values: Values) -> None:
    given = left.get(("notify",))
    chosen = list(OCCASIONS) if given is True else [] if given is False else given
    chosen = chosen.replace(",", " ").split() if isinstance(chosen, str) else chosen
    if isinstance(chosen, list) and all(it in tuple(OCCASIONS) for it in chosen):
        values["notify"] = "chosen" if chosen else "never"
        values.setlist("notify_on", chosen)
        del left["notify",]


def _nested(leaves: Leaves) -> Document:
    document: Document = {}
    for (*sections, last), value in leaves.items():
        holder = document
        for section in sections:
            holder = holder.setdefault(section, {})
        holder[last] = value
    return document

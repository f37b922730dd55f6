"""An experiment file as the document that travels over HTTP."""

import os
from itertools import product
from pathlib import Path
from typing import Any, TypeGuard

from clusters.text import decode, shown
from clusters.yaml_reader import read_yaml
from experiments.spec.attachments import attach, read_file
from experiments.spec.batch.script import is_batch_script, is_script_text
from experiments.spec.errors import Problem, SpecError
from experiments.spec.fields import plain_key

# Here a number is text as it was typed: `ref: 1.10` and `allocation: 0042` lose no digit.
_TEXT = {
    *("name", "cluster", "project", "code", "command", "environment", "modules", "env", "setup"),
    *("script", "script_args"),
    *("launcher_args", "tags", "plan.id", "objective.metric", "metrics.patterns"),
    *("candle.dir", "candle.script", "candle.model_name"),
    *("resources.queue", "resources.allocation", "resources.hosts", "resources.directives"),
}
_FILES = ("script", "plan", "search.space", "search.warm_start")


def loads(data: bytes | str) -> dict[str, Any]:
    """Read YAML 1.2 or JSON. No file that the text names is opened."""
    try:
        document = read_yaml(decode(data), _is_text)
    except ValueError as error:
        raise SpecError.at("", str(error)) from None
    if not isinstance(document, dict):
        found = "nothing" if document is None else shown(document)
        raise SpecError.at("", f"expected keys such as name, cluster and command; found {found}")
    return document


def load(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Read an experiment file, and take in the files that it names."""
    return with_files(read_document(Path(path)), Path(path).parent)


def read_document(path: Path) -> dict[str, Any]:
    """An experiment file, or the one that a batch script stands for."""
    try:
        text = decode(read_file(path))
    except ValueError as error:
        raise SpecError.at("", str(error)) from None
    return {"script": f"./{path.name}"} if is_batch_script(path.name, text) else loads(text)


def with_files(document: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Replace the names of files, which are relative to `folder`, with the files."""
    problems = []
    steps = _find(document, "steps")[0].get("steps")
    parts = {"": document} | {
        f"steps.{step.get('name') or number}.": step
        for number, step in enumerate(steps if isinstance(steps, list) else (), 1)
        if isinstance(step, dict)
    }
    scripts = (_find(part, "script")[0].get("script") for part in parts.values())
    name = next(filter(_is_file_name, scripts), None)
    if name and not _find(document, "code")[0].get("code"):
        home = os.path.dirname(os.path.expanduser(name.strip())) or "."
        document["code"] = {"upload": home} if (folder / home).is_dir() else None
    for (prefix, part), field in product(parts.items(), (*_FILES, "code.upload")):
        section, key = _find(part, field)
        name = section.get(key)
        if not _is_file_name(name):
            continue
        if field == "search.warm_start" and name.strip().isdecimal():
            continue
        try:
            named = folder / os.path.expanduser(name.strip())
            section[key] = attach(named.name, read_file(named)) if field in _FILES else _code(named)
        except ValueError as error:
            problems.append(Problem(prefix + field, str(error)))
    if problems:
        raise SpecError(problems)
    return document


def _is_file_name(value: object) -> TypeGuard[str]:
    return isinstance(value, str) and bool(value.strip()) and not is_script_text(value)


def _code(path: Path) -> str:
    if not os.path.exists(path):
        raise ValueError(f"{path} does not exist")
    return str(path.resolve())


def _find(document: dict[str, Any], field: str) -> tuple[dict[str, Any], str]:
    """The mapping that holds a dotted field, and its key there.

    Keys on the way get their usual spelling, so that callers find `code.upload` under that name.
    """
    key, _, rest = field.partition(".")
    if key not in document:
        for typed in [typed for typed in document if plain_key(typed) == key][:1]:
            document[key] = document.pop(typed)
    if not rest:
        return document, key
    return _find(document[key] if isinstance(document.get(key), dict) else {}, rest)


def _is_text(path: tuple[str, ...]) -> bool:
    keys = [plain_key(key) for key in path if key]
    keys = keys[1:3] if keys[:1] == ["steps"] else keys[:2]
    return bool(keys) and (keys[0] in _TEXT or ".".join(keys) in _TEXT)

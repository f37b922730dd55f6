"""An experiment, from a file or a mapping, as the body that the portal takes."""

import json
import logging
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from experiments.spec import SpecError, chains, loads
from experiments.spec.batch import advice
from experiments.spec.bundle import pack_directory
from experiments.spec.documents import read_document, with_files
from experiments.spec.dotted_keys import set_dotted_key
from experiments.spec.fields import plain_key
from experiments.spec.gitignore import describe_left_out
from qboard.errors import Invalid

_UPLOAD_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")

log = logging.getLogger(__name__)


def prepare(
    source: str | os.PathLike[str] | Mapping[str, Any],
    overrides: Mapping[str, Any],
    code: IO[bytes],
    notes: list[str],
) -> dict[str, Any]:
    """The checked document. Code that must be uploaded first is packed into `code`, and
    `notes` gets what was left out of it."""
    with _as_invalid():
        if isinstance(source, Mapping):
            document, folder = as_json(source), Path()
        else:
            path = Path(source).expanduser()
            document, folder = read_document(path), path.parent
        for key, value in as_json(overrides).items():
            set_dotted_key(document, key, value)
        # A clone names code that the portal has already.
        section = document["code"] if isinstance(document.get("code"), dict) else {}
        stored = section.pop("upload") if _UPLOAD_ID.fullmatch(str(section.get("upload"))) else ""
        with_files(document, folder)
        if stored:
            section["upload"] = stored
        if document.get("script") and "cluster" not in map(plain_key, document):
            raise ValueError("cluster: is required. Name one with --cluster, or cluster= in Python")
        steps = chains.parse_steps(document)
        for step, spec in steps:
            with step.naming_errors():
                advice.refuse_submitting_command(spec.command or "")
        if spec.code and spec.code.upload and not stored:  # the steps of a file share their code
            info = pack_directory(spec.code.upload, code)
            notes += filter(None, [*info.warnings, describe_left_out(info.left_out)])
            for _, it in steps:
                notes += advice.about_files_run(it.command or "", Path(spec.code.upload))
    return dict(document)


def with_warnings(answer: dict[str, Any], notes: list[str]) -> dict[str, Any]:
    """Add local warnings to the portal's answer. Log them too, as a script may not read it."""
    for note in notes:
        log.warning("%s", note)
    return answer | {"warnings": [*answer["warnings"], *notes]} if notes else answer


def typed_value(key: str, text: str) -> Any:
    """What a value from the command line would be at that place in an experiment file."""
    is_nested, is_quoted = text.startswith(("[", "{")), text.startswith(("'", '"'))
    if not (is_nested or is_quoted or re.fullmatch(r"[\w.+~-]+", text)) or text == "-":
        return text  # so a command keeps its `#` and `: `
    parts = key.split(".")
    lines = [f"{' ' * depth}{json.dumps(part)}:" for depth, part in enumerate(parts)]
    try:
        value: Any = loads("\n".join(lines) + " " + text.replace("\n", "\n" + " " * len(parts)))
    except SpecError as error:
        if is_nested and key not in ("command", "setup", "script", "script_args"):
            cause = re.sub(r"^line \d+: ", "", str(error))
            raise Invalid(f"{key}: {text!r} is not a YAML list or mapping: {cause}") from None
        return text
    for _ in parts:
        value = next(iter(value.values()))
    return value


def as_json(value: Mapping[str, Any]) -> Any:
    """A copy, in which paths and numpy's numbers have become plain values."""

    def plain(other: Any) -> Any:
        if isinstance(other, os.PathLike):
            return os.fspath(other)
        if isinstance(other, Mapping):
            return dict(other)
        if isinstance(other, range):
            return list(other)
        if hasattr(other, "tolist"):
            return other.tolist()
        raise TypeError(f"it holds a {type(other).__name__}")

    try:
        return json.loads(json.dumps(value, default=plain))
    except (TypeError, RecursionError) as error:
        raise Invalid(f"The experiment cannot be written as JSON: {error}.") from None


@contextmanager
def _as_invalid() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise Invalid(str(error)) from None

"""A file that travels inside the experiment: `{filename, text}` or `{filename, base64}`."""

import base64
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from clusters.text import decode, shown
from experiments.spec.errors import SpecError
from experiments.spec.limits import MAX_FILE_BYTES


@dataclass(frozen=True)
class Attachment:
    filename: str
    content: bytes | str


def attachment(value: object) -> Attachment | None:
    """The file that `value` carries, or None if it is not of that form."""
    if isinstance(value, str):
        raise ValueError(
            f"{shown(value)} is only a file's name, and the portal opens no names. "
            "Send the file as {filename, text} or {filename, base64}, as `qboard submit` does"
        )
    if not isinstance(value, dict) or not isinstance(value.get("filename"), str):
        return None
    forms = [key for key in value if key != "filename"]
    if forms not in (["text"], ["base64"]) or not isinstance(content := value[forms[0]], str):
        raise ValueError("a file is sent as {filename, text} or {filename, base64}")
    filename = value["filename"][-200:]
    if forms == ["text"]:
        return Attachment(filename, content)
    try:
        return Attachment(filename, base64.b64decode("".join(content.split()), validate=True))
    except ValueError:
        raise ValueError(f"the content of {filename} is not valid base64") from None


def attach(filename: str, data: bytes) -> dict[str, str]:
    try:
        return {"filename": filename, "text": decode(data)}
    except ValueError:  # a workbook, or bytes that the file's reader will reject
        return {"filename": filename, "base64": base64.b64encode(data).decode()}


def read_file(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > MAX_FILE_BYTES:
        raise ValueError(f"{path} is larger than {MAX_FILE_BYTES >> 20} MB")
    return data


@contextmanager
def errors_with_filename(filename: str) -> Iterator[None]:
    """Prefix the reader's error messages with the file's name."""
    try:
        yield
    except SpecError:
        raise
    except ValueError as error:
        joint = " " if str(error).startswith(("line ", "has ")) else ": "
        raise ValueError(f"{filename}{joint}{error}") from None

"""Reading settings from the environment. This module does not load Django.

A variable that is empty counts as unset, as that is what Compose makes of a blank line.
"""

import os
import re
from pathlib import Path

from clusters.text import decode

secrets_read: set[str] = set()  # the log formatters mask these

_FLAGS = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}


class Misconfigured(Exception):
    """A bad setting. The message is one line that names the variable and shows no secret."""


def text(name: str, default: str = "") -> str:
    return os.environ.get(name, "").strip() or default


def words(name: str) -> list[str]:
    return [word.strip() for word in text(name).split(",") if word.strip()]


def number(name: str, default: int, minimum: int = 1, maximum: int = 10**9) -> int:
    value = text(name, str(default))
    if not (re.fullmatch("[0-9]{1,18}", value) and minimum <= int(value) <= maximum):
        raise Misconfigured(
            f"{name} must be a whole number from {minimum} to {maximum}, not {value!r}."
        )
    return int(value)


def choice(name: str, default: str, *others: str) -> str:
    value = text(name, default).lower()
    if value not in (default, *others):
        raise Misconfigured(f"{name} must be {', '.join(others)} or {default}, not {value!r}.")
    return value


def flag(name: str, default: bool) -> bool:
    value = text(name, str(default)).lower()
    if value not in _FLAGS:
        raise Misconfigured(f"{name} must be true or false, not {value!r}.")
    return _FLAGS[value]


def secret(name: str) -> str:
    """The variable, or the text of the file that NAME_FILE names."""
    value, file = text(name), text(f"{name}_FILE")
    if value and file:
        raise Misconfigured(f"Both {name} and {name}_FILE are set. Keep one.")
    if file:
        try:
            value = decode(Path(file).read_bytes()).strip()
        except OSError as error:
            raise Misconfigured(f"{name}_FILE cannot be read: {error.strerror}.") from None
        except ValueError:
            raise Misconfigured(f"{name}_FILE names a file that is not text.") from None
        if not value:
            raise Misconfigured(f"{name}_FILE names an empty file.")
    if value:
        secrets_read.add(value)
    return value

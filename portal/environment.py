"""Reading settings from the environment. This module does not load Django.

A variable that is empty counts as unset, as that is what Compose makes of a blank line.
"""

import os
import re
from pathlib import Path

secrets_read: set[str] = set()  # which the logs must never show

_FLAGS = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}


class Misconfigured(Exception):
    """One line that names the variable, and never repeats a secret."""


def text(name: str, default: str = "") -> str:
    return os.environ.get(name, "").strip() or default


def words(name: str) -> list[str]:
    return [word.strip() for word in text(name).split(",") if word.strip()]


def number(name: str, default: int, least: int = 1, most: int = 10**9) -> int:
    value = text(name, str(default))
    if not (re.fullmatch("[0-9]{1,18}", value) and least <= int(value) <= most):
        raise Misconfigured(f"{name} must be a whole number from {least} to {most}, not {value!r}.")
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
            value = Path(file).read_text().strip()
        except OSError as error:
            raise Misconfigured(f"{name}_FILE cannot be read: {error.strerror}.") from None
        except UnicodeError:
            raise Misconfigured(f"{name}_FILE names a file that is not text.") from None
        if not value:
            raise Misconfigured(f"{name}_FILE names an empty file.")
    if value:
        secrets_read.add(value)
    return value

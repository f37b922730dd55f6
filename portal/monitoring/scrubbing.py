"""Log formats that show no secret, whichever library wrote the message or raised the error."""

import logging
import re
from typing import Any

from pythonjsonlogger.json import JsonFormatter

from experiments import masking
from portal import environment

# The portal's own credentials. `masking` knows everybody else's.
_PATTERNS = [
    re.compile(r"((?:/|%2F)login(?:/|%2F))[\w-]{20,}", re.IGNORECASE),
    re.compile(r"(\b(?:Bearer|Basic) +)[\w.~+/=-]{16,}", re.IGNORECASE),
    re.compile(r"([?&](?:code|state|nonce)=)[^\s&'\"]+"),
    re.compile(
        r"((?:password|secret|token|code_verifier|qboard_session|qboard_csrf)"
        r"(?:=|['\"]: ?['\"]))[^\s&;'\"]+",
        re.IGNORECASE,
    ),
    re.compile(r"()\b[0-9a-f]{64}\b"),  # an API token
]


def scrub(text: str) -> str:
    settings = tuple(("SECRET", value) for value in environment.secrets_read)
    text = masking.text(text, masking.secrets_in(settings))
    for pattern in _PATTERNS:
        text = pattern.sub(rf"\1{masking.HIDDEN}", text)
    return text


class PlainFormatter(logging.Formatter):
    def __init__(self) -> None:
        super().__init__("%(asctime)s %(levelname)s %(name)s: %(message)s")

    def format(self, record: logging.LogRecord) -> str:
        return scrub(super().format(record))


class JsonLineFormatter(JsonFormatter):
    """One object a line. Of a record's extras it keeps only the portal's own."""

    EXTRAS = ("method", "path", "status", "milliseconds", "client", "user")

    def __init__(self) -> None:
        names = {"levelname": "level", "name": "logger", "exc_info": "traceback"}
        super().__init__(["levelname", "name", "message"], rename_fields=names, timestamp="time")

    def process_log_record(self, log_data: dict[str, Any]) -> dict[str, Any]:
        kept = ("time", "level", "logger", "message", "traceback", *self.EXTRAS)
        return {
            name: value if isinstance(value, int | float) else scrub(_text(value))
            for name in kept
            if (value := log_data.get(name)) is not None
        }


def _text(value: Any) -> str:
    return str(value.isoformat() if hasattr(value, "isoformat") else value)

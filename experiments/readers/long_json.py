"""The numbers of a JSON object that is too long to hold, read a piece at a time."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from experiments.readers.collector import Priority, clean_name, has_room

MAX_DEPTH = 8
MAX_TOKEN = 1000

_STRING = r'"(?>(?:[^"\\]++|\\.)*)(?:"|\\?\Z)'
_TOKEN = re.compile(rf'{_STRING}|[\[\]{{}}:,]|[^\s"\[\]{{}}:,]+', re.DOTALL)
_SKIPPED_TOKEN = re.compile(rf"{_STRING}|[\[\]{{}}]", re.DOTALL)
_CLOSED_STRING = re.compile(r'"(?>(?:[^"\\]++|\\.)*)"', re.DOTALL)
_ENDS_IN_ESCAPE = re.compile(r'"(?>(?:[^\\]++|\\.)*)\\', re.DOTALL)


@dataclass
class LongObject:
    """Its fields are JSON, so that it can wait in a reader's state for the rest of its line."""

    values: list[list[str]] = field(default_factory=list)  # of tag and JSON text
    path: list[str] = field(default_factory=list)  # the current key of each open object
    skipped: int = 0  # open arrays, and objects inside them or nested too deep
    previous: str = ""  # the last punctuation mark
    pending: str = ""  # a token that the end of a piece has cut
    is_broken: bool = False

    def feed(self, text: str, priority: Priority) -> None:
        text, self.pending, at = self.pending + text, "", 0
        while not self.is_broken:
            match = (_SKIPPED_TOKEN if self.skipped else _TOKEN).search(text, at)
            if not match:
                break
            token, at = match[0], match.end()
            if token in "[]{}:,":
                self._punctuation(token)
            elif at == len(text) and not _CLOSED_STRING.fullmatch(token):
                self.pending = token if len(token) <= MAX_TOKEN else _stand_in(token)
            elif not self.skipped:
                self._scalar(token, priority)

    def record(self) -> dict[str, Any] | None:
        """The values by their flat tags, or None if the text was no whole object."""
        if self.is_broken or self.path or self.pending or self.previous != "}":
            return None
        record = {}
        for tag, text in self.values:
            with suppress(ValueError):
                record[tag] = json.loads(text)
        return record

    def _punctuation(self, mark: str) -> None:
        if not self.path and (self.previous or mark != "{"):
            self.is_broken = True
        elif mark == "[" or (mark == "{" and (self.skipped or len(self.path) > MAX_DEPTH)):
            self.skipped += 1
        elif self.skipped:
            self.skipped -= 1
        elif mark == "{":
            self.path.append("")
        elif mark == "}":
            self.path.pop()
        self.previous = mark

    def _scalar(self, token: str, priority: Priority) -> None:
        token = token if len(token) <= MAX_TOKEN else '""'
        if not self.path:
            self.is_broken = True
        elif self.previous != ":":
            try:
                self.path[-1] = clean_name(str(json.loads(token)))
            except ValueError:
                self.is_broken = True
        # One more than the collector takes, so that it gives its warning.
        elif has_room(len(self.values) - 1, tag := "/".join(self.path), priority):
            self.values.append([tag, token])


def _stand_in(token: str) -> str:
    """A short start of a token, which is still too long to be kept and ends as this one does."""
    if not token.startswith('"'):
        return token[: MAX_TOKEN + 1]
    return '"' + " " * MAX_TOKEN + ("\\" if _ENDS_IN_ESCAPE.fullmatch(token) else "")

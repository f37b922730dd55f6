"""Decodes the files that users write, and formats values for error messages."""

import difflib
import json
import math
import re
from collections.abc import Iterable

import charset_normalizer

MAX_FILE_BYTES = 32 * 2**20
CURLY_QUOTES = "\u2018\u2019\u201a\u201c\u201d\u201e\u00ab\u00bb"
UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # in order of preference


class LineError(ValueError):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(f"line {line}: {cause}")


def from_bytes(data: bytes) -> str:
    """The text in any of the encodings that editors save. Raises `ValueError` for other bytes."""
    # The library scores how much a result looks like prose. Commands and tables of numbers score
    # badly, so the score neither rejects a result nor chooses one.
    matches = charset_normalizer.from_bytes(
        data, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    if not matches:
        raise ValueError("this is not UTF-8, UTF-16 or Windows-1252 text. Save the file as UTF-8")
    return str(min(matches, key=lambda match: _ENCODINGS.index(match.encoding)))


def decode(data: bytes | str) -> str:
    """The text of a file, without a byte-order mark and with Unix line ends."""
    if len(data) > MAX_FILE_BYTES:
        raise ValueError(f"the file is larger than {MAX_FILE_BYTES >> 20} MB")
    text = unix_lines(data if isinstance(data, str) else from_bytes(data)).lstrip("\ufeff")
    if found := UNSTORABLE.search(text):
        raise LineError(line_at(text, found.start()), unstorable(found[0]))
    return text


def unix_lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def line_at(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


def unstorable(character: str) -> str:
    kind = "a NUL character" if character == "\0" else "half of a Unicode surrogate pair"
    return f"holds {kind}, which is not text"


def shown(value: object) -> str:
    """A value for a message: short, on one line, and printable whatever it holds."""
    if isinstance(value, dict | list):
        return "a mapping" if isinstance(value, dict) else "a list"
    if isinstance(value, int) and value.bit_length() > 256:
        return "a huge number"
    text = json.dumps(value, ensure_ascii=False, default=str).encode(errors="replace").decode()
    return text if len(text) <= 80 else f"{text[:77]}..."


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def nearest(word: str, known: Iterable[str]) -> str | None:
    by_lower = {name.lower(): name for name in known}
    close = difflib.get_close_matches(word.lower()[:200], by_lower, n=1)
    return by_lower[close[0]] if close else None

"""Text as editors save it, and the wording that messages share."""

import codecs
import difflib
import json
import re
from collections.abc import Iterable

from experiments.spec.limits import MAX_FILE_BYTES

CURLY_QUOTES = "\u2018\u2019\u201a\u201c\u201d\u201e\u00ab\u00bb"
UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",  # before UTF-16, whose mark it starts with
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


class LineError(ValueError):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(f"line {line}: {cause}")


def decode(data: bytes | str) -> str:
    """The text of a file, without a byte-order mark and with Unix line ends."""
    if len(data) > MAX_FILE_BYTES:
        raise ValueError(f"the file is larger than {MAX_FILE_BYTES >> 20} MB")
    text = unix_lines(data if isinstance(data, str) else _from_bytes(data)).lstrip("\ufeff")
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


def nearest(word: str, known: Iterable[str]) -> str | None:
    by_lower = {name.lower(): name for name in known}
    close = difflib.get_close_matches(word.lower()[:200], by_lower, n=1)
    return by_lower[close[0]] if close else None


def _from_bytes(data: bytes) -> str:
    encoding = _encoding(data)
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        # Excel and Notepad write Windows-1252. Any UTF-8 in the file means it is something else.
        if encoding == "utf-8" and data.decode(errors="ignore").isascii():
            text = data.decode("cp1252", errors="replace")
            if "\ufffd" not in text:
                return text
        before = data[: error.start].decode(encoding, errors="replace")
        cause = f"this is not {encoding.upper()} text. Save the file as UTF-8"
        raise LineError(line_at(before, len(before)), cause) from None


def _encoding(data: bytes) -> str:
    for mark, encoding in _MARKS.items():
        if data.startswith(mark):
            return encoding
    if re.match(rb"([^\0]\0){2}", data):
        return "utf-16-le"
    return "utf-16-be" if re.match(rb"(\0[^\0]){2}", data) else "utf-8"

"""Turning a stream of bytes that is cut anywhere into text and lines."""

import codecs
from typing import NamedTuple

from experiments.readers.points import MAX_LINE_BYTES

_REPLACE = "qboard.replace"


def _replacement(error: UnicodeError) -> tuple[str, int]:
    """As "replace", but the bytes of a byte-order mark, which no UTF-8 has, are dropped."""
    assert isinstance(error, UnicodeDecodeError)
    return "" if error.object[error.start] >= 0xFE else "\ufffd", error.end


codecs.register_error(_REPLACE, _replacement)


class Decoded(NamedTuple):
    text: str
    consumed: int
    encoding: str


def decode(data: bytes, encoding: str | None, *, final: bool) -> Decoded:
    """Decode UTF-8, or the encoding in a reader's state, leaving a cut character unconsumed."""
    encoding = encoding or "utf-8"
    decoder = codecs.getincrementaldecoder(encoding)(_REPLACE)
    # NFS shows NUL in place of bytes that have not arrived; PostgreSQL cannot store it.
    text = decoder.decode(data, final).replace("\0", "").replace("\ufeff", "")
    return Decoded(text, len(data) - len(decoder.getstate()[0]), encoding)


def split_lines(unfinished: str, text: str, *, final: bool) -> tuple[list[str], str]:
    """The lines that `text` completes, and the start of the next.

    Of an over-long start, just enough is kept for the whole line to be known as over-long.
    """
    lines = text.split("\n")
    lines[0] = unfinished + lines[0]
    return (lines, "") if final else (lines[:-1], lines[-1][: MAX_LINE_BYTES + 1])

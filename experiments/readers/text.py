"""Turning a stream of bytes that is cut anywhere into text and lines."""

import codecs
from typing import NamedTuple

from experiments.readers.points import MAX_LINE_BYTES

_MARKS = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


class Decoded(NamedTuple):
    text: str
    consumed: int
    encoding: str | None  # None until the file's first two bytes are there


def decode(data: bytes, encoding: str | None, *, final: bool) -> Decoded:
    """Decode UTF-8, or UTF-16 that opens with its mark, leaving a cut character unconsumed."""
    if encoding is None:
        if len(data) < 2 and not final:
            return Decoded("", 0, None)
        encoding = _MARKS.get(data[:2], "utf-8")
    decoder = codecs.getincrementaldecoder(encoding)("replace")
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

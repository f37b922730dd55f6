"""Parting a log by the prefixes that launchers add, and each rank's share into lines."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from experiments.readers.points import MAX_LINE_BYTES
from experiments.readers.terminal import ESCAPE
from experiments.readers.text import split_lines

MAX_RANKS = 1024
MAX_PIECE = 4000  # of a line that another rank's output has interrupted

_STAMP = r"(?:[A-Z][a-z]{2} [A-Z][a-z]{2} [ \d]\d \d\d:\d\d:\d\d \d{4})?"
# Open MPI and horovodrun tag each chunk that they read, so a tag can come in mid-line.
_TAG = re.compile(
    _STAMP + r"\[(?:[^\s,\[\]]{1,64},)?(?:mpirank:)?(\d{1,6})(?:,[A-Za-z][\w.-]{0,63})?\]"
    r"<(stdout|stderr)>:"
)
# Hydra, srun and torchrun label the start of a line.
_LABEL = re.compile(r"\[(\d{1,4})\] | {0,4}(\d{1,4}): |\[(?:default|rank)(\d{1,4})\]:")
# Hydra labels chunks too, but "[1] " is common, so it counts only where a value or a bar ends.
_HYDRA = re.compile(r"(?:^|(?<=[\d\x08])|(?<=s\])|(?=\[\d{1,4}\] $))\[(\d{1,4})\] ()")
_WORTH_READING = re.compile(r"\d|[nN][aA][nN]|[iI][nN][fF]|:\s*$")

Line = tuple[int | None, str]


class Streams:
    """Gives each line or redraw that may hold a number or a heading, without its control codes."""

    def __init__(self, state: Mapping[str, Any], warn: Callable[[str, str], None]) -> None:
        self.number: int = state.get("line", 1)
        self.label = ""  # of the line just given; a script's own "12: " looks the same
        self._warn = warn
        self._unfinished: str = state.get("unfinished", "")
        self._pieces: dict[str, str] = dict(state.get("pieces", {}))
        # "3 stdout", "3 " or "": who wrote last on this line of the file, and so after a \r.
        self._writer: str = state.get("writer", "")
        self._hydra: bool = state.get("hydra", False)

    def state(self) -> dict[str, Any]:
        return {
            "line": self.number,
            "unfinished": self._unfinished,
            "pieces": self._pieces,
            "writer": self._writer,
            "hydra": self._hydra,
        }

    def lines(self, text: str, *, final: bool) -> Iterator[Line]:
        marked = text.replace("\r", "\r\n")  # what ends in \r is a redraw
        segments, self._unfinished = split_lines(self._unfinished, marked, final=final)
        for segment in segments:
            if len(segment) > MAX_LINE_BYTES:
                limit = MAX_LINE_BYTES
                self._warn(
                    "long", f"Line {self.number} is over {limit} characters and is not read."
                )
            elif self._writer or _WORTH_READING.search(segment):
                line = self._complete(segment.removesuffix("\r"))
                yield from _shown(line, self._writer)
            if not segment.endswith("\r"):
                self.number += 1
                self._writer, self._hydra = "", False
        if final:
            self.label = ""
            for writer in list(self._pieces):
                yield from _shown(self._pieces.pop(writer), writer)

    def _complete(self, segment: str) -> str:
        """Note who ends this segment, and return that writer's whole line."""
        self.label = ""
        if ">:" in segment and len(parts := _TAG.split(segment)) > 1:
            return self._rejoin(parts)
        if (self._hydra or not self._writer or segment.startswith("[")) and (
            label := _LABEL.match(segment)
        ):
            self.label, self._hydra = label[0], label.lastindex == 1
            if not self._hydra:
                return self._rejoin(["", label[label.lastindex or 0], "", segment[label.end() :]])
        return self._rejoin(_HYDRA.split(segment) if self._hydra else [segment])

    def _rejoin(self, parts: list[str]) -> str:
        """`parts` is text, then rank, stream and text for each prefix."""
        text = parts[0]
        for index in range(1, len(parts), 3):
            if text and self._writer:
                self._keep(text)
            self._writer = f"{int(parts[index])} {parts[index + 1]}"
            text = parts[index + 2]
        return self._pieces.pop(self._writer, "") + text

    def _keep(self, text: str) -> None:
        if self._writer in self._pieces or len(self._pieces) < MAX_RANKS:
            piece = self._pieces.get(self._writer, "") + text.replace("\b", "")
            self._pieces[self._writer] = piece[:MAX_PIECE]


def _shown(line: str, writer: str) -> Iterator[Line]:
    if "\x1b" in line:
        line = ESCAPE.sub("", line)
    if line := line.replace("\b", "").rstrip():
        yield (int(writer.partition(" ")[0]) if writer else None), line

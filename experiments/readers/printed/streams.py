"""Parting a log by the prefixes that launchers add, and each rank's share into lines."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from experiments.readers.points import MAX_LINE_BYTES
from experiments.readers.printed import labels
from experiments.readers.printed.labels import MAX_RANKS, PossibleRanks
from experiments.readers.printed.names import names_a_metric
from experiments.readers.printed.torn import without_torn_number
from experiments.readers.terminal import ESCAPE
from experiments.readers.text import split_lines

MAX_HELD = 200  # lines
RECENT = 12  # lines, with which the last one is compared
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

    def __init__(
        self, state: Mapping[str, Any], ranks: PossibleRanks, warn: Callable[[str, str], None]
    ) -> None:
        self.number: int = state.get("line", 1)
        self.label = ""  # of the line just given; a script's own "12: " looks the same
        self._warn = warn
        self._unfinished: str = state.get("unfinished", "")
        self._pieces: dict[str, str] = dict(state.get("pieces", {}))
        # "3 stdout", "3 " or "": who wrote last on this line of the file, and so after a \r.
        self._writer: str = state.get("writer", "")
        self._hydra: bool = state.get("hydra", False)
        self._possible = ranks.ranks
        known = True if ranks.are_labelled else None if ranks.ranks else False
        self._are_ranks: bool | None = state.get("are_ranks", known)  # labels like "[3] "
        self._held: list[str] = list(state.get("held", ()))
        self._recent: list[str] = state.get("recent", [])

    def state(self) -> dict[str, Any]:
        return {
            "line": self.number,
            "unfinished": self._unfinished,
            "pieces": self._pieces,
            "writer": self._writer,
            "hydra": self._hydra,
            "are_ranks": self._are_ranks,
            "held": self._held,
            "recent": self._recent,
        }

    def lines(self, text: str, *, final: bool, ended_normally: bool) -> Iterator[Line]:
        marked = text.replace("\r", "\r\n")  # what ends in \r is a redraw
        segments, self._unfinished = split_lines(self._unfinished, marked, final=final)
        if final:
            earlier = [line[-200:] for line in (self._recent + segments[:-1])[-RECENT:]]
            segments[-1] = self._untorn(segments[-1], earlier, ended_normally=ended_normally)
        self._recent = [line[-200:] for line in (self._recent + segments[-RECENT:])[-RECENT:]]
        for segment in self._once_labels_are_known(segments, final=final):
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
                line = self._untorn(self._pieces.pop(writer), [], ended_normally=ended_normally)
                yield from _shown(line, writer)

    def _untorn(self, line: str, earlier: list[str], *, ended_normally: bool) -> str:
        whole = without_torn_number(line, earlier, ended_normally=ended_normally)
        if whole != line and (names_a_metric(line) or "result" in line.lower()):
            self._warn(
                "torn", f'It ends in mid-line, so the last number of "{line[-60:]}" is left out.'
            )
        return whole

    def _once_labels_are_known(self, segments: list[str], *, final: bool) -> Iterator[str]:
        """Hold back what follows a label like `[3] `, until it is clear whether that is a rank."""
        for segment in segments:
            if self._are_ranks is None and (self._held or labels.evidence_in(segment)):
                self._held.append(segment)
                is_full = len(self._held) >= MAX_HELD or len(segment) > MAX_PIECE
                if is_full or labels.evidence_in(segment):
                    yield from self._decide(final=is_full)
            else:
                yield segment
        if final and self._held:
            yield from self._decide(final=True)

    def _decide(self, *, final: bool) -> list[str]:
        evidence = [found for line in self._held if (found := labels.evidence_in(line))]
        if any(len(_HYDRA.findall(line)) > 1 for line in self._held):
            self._are_ranks = True
        else:
            self._are_ranks = labels.are_ranks(evidence, self._possible, final=final)
        if self._are_ranks is None:
            return []
        held, self._held = self._held, []
        return held

    def _complete(self, segment: str) -> str:
        """Note who ends this segment, and return that writer's whole line."""
        self.label = ""
        if ">:" in segment and len(parts := _TAG.split(segment)) > 1:
            return self._rejoin(parts)
        if (
            (self._hydra or not self._writer or segment.startswith("["))
            and (label := _LABEL.match(segment))
            and (self._are_ranks or label[3])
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

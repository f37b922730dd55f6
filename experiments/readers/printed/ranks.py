"""A log's lines, and the rank of each if a launcher has prefixed it."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from experiments.readers.points import MAX_LINE_BYTES
from experiments.readers.printed import labels
from experiments.readers.printed.labels import MAX_RANKS, PossibleRanks
from experiments.readers.printed.names import names_a_metric
from experiments.readers.printed.torn import without_torn_number
from experiments.readers.terminal import ESCAPE

MAX_HELD = 200  # lines
RECENT = 2000  # characters, of the lines with which the last one is compared
MAX_PIECE = 4000  # of a line that another rank's output has interrupted

_STAMP = r"(?:[A-Z][a-z]{2} [A-Z][a-z]{2} [ \d]\d \d\d:\d\d:\d\d \d{4})?"
# Open MPI and horovodrun tag each chunk that they read, so a tag can come in mid-line.
_TAG = re.compile(
    _STAMP + r"\[(?:[^\s,\[\]]{1,64},)?(?:mpirank:)?(\d{1,6})(?:,[A-Za-z][\w.-]{0,63})?\]"
    r"<(stdout|stderr)>:"
)
# Hydra, srun and torchrun label the start of a line.
_TORCHRUN = r"\[(?:default|rank)(\d{1,4})\]:"
_LABEL = re.compile(rf"\[(\d{{1,4}})\] | {{0,4}}(\d{{1,4}}): |{_TORCHRUN}")
# Hydra labels chunks too, but "[1] " is common, so it counts only where a value or a bar ends.
_HYDRA = re.compile(r"(?:^|(?<=[\d\x08])|(?<=s\])|(?=\[\d{1,4}\] $))\[(\d{1,4})\] ()")
_PREFIX_AT_START = re.compile(rf"\n(?:{_TAG.pattern.replace('(stdout', '(?:stdout')}|{_TORCHRUN})?")
_NUMBER_LABEL_AT_START = re.compile(rf"\n(?:{labels.NUMBER_LABEL.pattern})")
_ESCAPE = re.compile(ESCAPE.pattern, re.MULTILINE)


class RankLines(NamedTuple):
    """Whole lines and redraws, without their prefixes and control codes."""

    text: str
    ranks: Sequence[int | None]  # of each line; empty if none has a prefix
    # These are given only when lines are split one by one.
    numbers: Sequence[int]
    labels: Sequence[str]


class RankSplitter:
    def __init__(
        self,
        state: Mapping[str, Any],
        ranks: PossibleRanks,
        warn: Callable[[str, str], None],
        *,
        one_by_one: bool,
    ) -> None:
        self.number: int = state.get("line", 1)
        self.one_by_one = one_by_one
        self._label = ""  # of the latest line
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
        self._recent: str = state.get("recent", "")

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

    def split(self, text: str, *, final: bool, ended_normally: bool) -> RankLines:
        text = self._unfinished + text
        end = max(text.rfind("\n"), text.rfind("\r")) + 1
        # Of an over-long line, just enough is kept for it to be known as over-long.
        text, self._unfinished = text[:end], text[end:][: MAX_LINE_BYTES + 1]
        self._recent = (self._recent + text[-RECENT:])[-RECENT:]
        if final:
            earlier = self._recent.splitlines()
            text += self._untorn(self._unfinished, earlier, ended_normally=ended_normally) + "\n"
            self._unfinished = ""
        lines = self._split_at_once(text) or self._split_one_by_one(text, final=final)
        if final and self._pieces:
            pieces = [
                (_rank(writer), self._untorn(piece, [], ended_normally=ended_normally), 0, "")
                for writer, piece in sorted(self._pieces.items())
            ]
            each = zip(
                lines.ranks, lines.text.split("\n"), lines.numbers, lines.labels, strict=False
            )
            lines, self._pieces = _joined([*each, *pieces]), {}
        return lines._replace(text=_ESCAPE.sub("", lines.text).replace("\b", ""))

    def _split_at_once(self, text: str) -> RankLines | None:
        """Most logs have no prefixes, or one at the start of each line and nowhere else."""
        if self.one_by_one or self._writer or self._pieces or self._held:
            return None
        lines, ranks = text.replace("\r", "\n"), []
        if _has_long_line(lines):
            return None
        if self._are_ranks is not False and _NUMBER_LABEL_AT_START.search("\n" + lines):
            return None
        if any(mark in text for mark in (">:", "[rank", "[default")):
            if "\r" in text:
                return None
            parts = _PREFIX_AT_START.split("\n" + text[:-1])
            if ">:" in (lines := "\n".join(parts[3::3])):
                return None
            ranks = [
                int(tag or label) if tag or label else None
                for tag, label in zip(parts[1::3], parts[2::3], strict=True)
            ]
        self.number += text.count("\n")
        return RankLines(lines, ranks, [], [])

    def _split_one_by_one(self, text: str, *, final: bool) -> RankLines:
        segments = text.replace("\r", "\r\n").split("\n")[:-1]  # what ends in \r is a redraw
        found = []
        for segment in self._once_labels_are_known(segments, final=final):
            if len(line := segment.removesuffix("\r")) > MAX_LINE_BYTES:
                limit = MAX_LINE_BYTES
                self._warn(
                    "long", f"Line {self.number} is over {limit} characters and is not read."
                )
            else:
                line = self._complete(line)
                found.append((_rank(self._writer), line, self.number, self._label))
            if not segment.endswith("\r"):
                self.number += 1
                self._writer, self._hydra = "", False
        return _joined(found)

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
        self._label = ""
        if ">:" in segment and len(parts := _TAG.split(segment)) > 1:
            return self._rejoin(parts)
        if (
            (self._hydra or not self._writer or segment.startswith("["))
            and (label := _LABEL.match(segment))
            and (self._are_ranks or label[3])
        ):
            self._label, self._hydra = label[0], label.lastindex == 1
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


def launcher_prefix_length(line: str) -> int:
    """Of a prefix that only a launcher prints, unlike `[3] `."""
    prefix = _PREFIX_AT_START.match("\n" + line)
    return prefix.end() - 1 if prefix else 0


def _rank(writer: str) -> int | None:
    return int(writer.partition(" ")[0]) if writer else None


def _joined(lines: list[tuple[int | None, str, int, str]]) -> RankLines:
    ranks, texts, numbers, labels = zip(*lines, strict=True) if lines else ((), (), (), ())
    return RankLines("\n".join(texts), ranks, numbers, labels)


def _has_long_line(text: str) -> bool:
    """Or nearly so: any line over the limit covers one of these stretches."""
    half = MAX_LINE_BYTES // 2
    return any(text.find("\n", at, at + half) < 0 for at in range(0, len(text) - half, half))

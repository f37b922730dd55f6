"""Splits a directive's line into options, and keeps each as it was typed."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from clusters.shell import quote
from clusters.text import LineError, shown

_QUOTED = r"""\\.|"(?>(?:[^"\\]|\\.)*)"|'[^']*+'"""
_COUNT = re.compile(r"[0-9]{1,9}")
_FLAG = re.compile(r"-+[A-Za-z@]")
_TYPOGRAPHY = re.compile("(?<![^ \t])-?[\u2010-\u2015\u2212]|\u00a0")


@dataclass(frozen=True)
class Option:
    name: str  # with its dashes, in the dialect's usual spelling
    values: tuple[str, ...]  # as they were typed, with their quotes
    typed: str
    line: int

    @property
    def value(self) -> str:
        if len(self.values) != 1:
            raise self.error("takes one value" if self.values else "needs a value")
        return unquoted(self.values[0])

    def error(self, cause: str) -> LineError:
        return LineError(self.line, f"{shown(self.typed)} {cause}")


Splitter = Callable[[str], tuple[str, str | None]]  # a word as its flag and any attached value


def read_options(text: str, line: int, split: Splitter, *, comment: str) -> Iterator[Option]:
    """An option takes the words up to the next flag. `comment` matches where one begins."""
    groups: list[list[str]] = []
    word, at = re.compile(rf"""(?>(?:{_QUOTED}|(?!{comment})[^ \t"'\\])+)"""), 0
    while (at := len(text) - len(text[at:].lstrip(" \t"))) < len(text) and text[at] != "#":
        if not (found := word.match(text, at)):
            raise LineError(line, "has a quote that is not closed, or ends in a backslash")
        if odd := _TYPOGRAPHY.search(re.sub(_QUOTED, "", found[0])):
            cause = "is a word processor's dash or space. Type the plain one"
            raise LineError(line, f"{odd[0][-1]!a} {cause}")
        if _FLAG.match(found[0]):
            groups.append([])
        elif not groups:
            raise LineError(line, f"{shown(found[0])} is not an option. To switch it off, write ##")
        groups[-1].append(found[0])
        at = found.end()
    for first, *others in groups:
        name, attached = split(first)
        values = others if attached is None else [attached, *others]
        yield Option(name, tuple(values), " ".join([first, *others]), line)


def getopt_split(word: str) -> tuple[str, str | None]:
    if word.startswith("--"):
        name, sign, value = word.partition("=")
        return name, value if sign else None
    return word[:2], word[2:] or None


def unquoted(word: str) -> str:
    def content(found: re.Match[str]) -> str:
        text = found[0]
        return text[1] if text[0] == "\\" else re.sub(r'\\(["\\])', r"\1", text[1:-1])

    return re.sub(_QUOTED, content, word)


def settings(option: Option) -> list[tuple[str, str, Option]]:
    """Each `name=value` of a list such as `-l a=1,b=2`, also as an option of its own."""
    if len(option.values) != 1:
        return [("", "", option)]
    listed = option.values[0]
    if re.fullmatch(r"""(["'])[^"'\s]*\1""", listed):
        listed = listed[1:-1]
    found = []
    for item in re.findall(rf"(?:{_QUOTED}|[^,]|,(?![A-Za-z_]))+", listed):
        name, _, value = unquoted(item).partition("=")
        own = Option(option.name, (item,), f"{option.name} {item}", option.line)
        found.append((name, value, own))
    return found


def count(text: str | None, default: int = 0) -> int:
    """What is not a plain number is the scheduler's to judge."""
    return int(text) if text and _COUNT.fullmatch(text) else default


def megabytes(text: str | None, bare_unit: str) -> int | None:
    found = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]{1,9})?)([kmgtp]?)(b?)", (text or "").lower())
    if not found:
        return None
    power = "bkmgtp".index(found[2] or found[3] or bare_unit) - 2
    return int(-(-float(found[1]) * 1024.0**power // 1)) or None


def seconds(text: str, *units: tuple[int, ...]) -> int | None:
    """Numbers between colons. `units` has their lengths for one number, for two, and so on."""
    parts = text.split(":")
    if len(parts) > len(units) or not all(_COUNT.fullmatch(part) for part in parts):
        return None
    return sum(int(part) * unit for part, unit in zip(parts, units[len(parts) - 1], strict=True))


def path_word(path: str, expansions: Mapping[str, str]) -> str:
    """A bash word for the path. `expansions` has the bash text that each key stands for."""
    keys = "|".join(map(re.escape, sorted(expansions, key=len, reverse=True)))
    pieces = re.split(f"({keys})", path) if keys else [path]
    return "".join(expansions.get(piece) or quote(piece) for piece in pieces if piece)

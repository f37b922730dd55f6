"""Patterns that a user gives for a log: a regular expression, or an example line.

Named groups, or an example's names in braces, are tags, and `step` is the step.
"""

import re
import time
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import regex

from experiments.readers import example_lines

MAX_PATTERN_LENGTH = 1000
MAX_UNROLLED = 200_000
TIME_LIMIT = 1.0  # seconds for one pattern in one reading, beyond TIME_FOR_A_LINE
TIME_FOR_A_LINE = 20e-6

_EXAMPLE = r"step (?P<step>\d+): loss (?P<loss>\S+)"
_RECURSION = re.compile(r"(?<!\\)\(\?(?:R|[-+]?\d|&|P[>&])")


class PatternMatch(NamedTuple):
    groups: dict[str, str | None]
    is_from_example: bool


def check_pattern(text: str) -> None:
    """Raise ValueError, saying what is wrong, unless the pattern can be used."""
    compile_pattern(text)


@lru_cache(maxsize=64)
def compile_pattern(text: str) -> regex.Pattern[str]:
    if len(text) > MAX_PATTERN_LENGTH:
        raise ValueError(f"A pattern may have {MAX_PATTERN_LENGTH} characters, not {len(text)}.")
    if names := example_lines.names_in(text):
        if names == ["step"] or len(set(names)) < len(names):
            raise ValueError("An example line names each value once, as in T={step} E={energy}")
        return regex.compile(example_lines.expression(text))
    if _RECURSION.search(text):
        raise ValueError("The pattern calls one of its own groups, which is not supported.")
    if _unrolled_size(text) > MAX_UNROLLED:
        raise ValueError("The pattern's counted repeats, like {1000}, are too large. Use + or *.")
    try:
        pattern = regex.compile(text)
    except (regex.error, ValueError, KeyError, OverflowError, RecursionError) as error:
        raise ValueError(f"The pattern is not a regular expression: {error}.") from None
    if not pattern.groupindex.keys() - {"step"}:
        raise ValueError(f"The pattern needs a named group for each value, as in {_EXAMPLE}")
    return pattern


def _unrolled_size(text: str) -> int:
    """At most how far `regex` unrolls counted repeats as it compiles, where no time limit holds."""
    commented = "#" in text and re.search(r"\(\?[a-zA-Z01]*x", text)  # may hide what is repeated
    nested, single = 1, 1
    for group, count in re.findall(r"(?=(.)\{(\d+)[,}])", re.sub(r"\s", "", text)):
        if group in ")}" or commented:
            nested *= int(count) + 1
        else:
            single += int(count)
    return nested * (single + len(text))


class PatternMatcher:
    """Runs patterns over the lines of one reading, and switches off those that take too long."""

    def __init__(
        self, texts: Sequence[str], switched_off: Sequence[str], warn: Callable[[str, str], None]
    ) -> None:
        self.switched_off = list(switched_off)
        self._seconds_left = {text: TIME_LIMIT for text in texts if text not in switched_off}
        self._names = {text: example_lines.names_in(text) for text in texts}
        self._warn = warn

    def example_tags(self) -> frozenset[str]:
        return frozenset(name for names in self._names.values() for name in names)

    def matches(self, line: str, number: int) -> list[PatternMatch]:
        found = []
        for text in list(self._seconds_left):
            started = time.thread_time()
            try:
                if match := compile_pattern(text).search(line, timeout=TIME_LIMIT):
                    named = dict(zip(self._names[text], match.groups(), strict=False))
                    found.append(PatternMatch(named or match.groupdict(), bool(named)))
                self._seconds_left[text] += TIME_FOR_A_LINE - (time.thread_time() - started)
            except (TimeoutError, MemoryError):
                self._seconds_left[text] = 0
            if self._seconds_left[text] <= 0:
                del self._seconds_left[text]
                self.switched_off.append(text)
                self._warn(
                    text,
                    f"The pattern {text[:60]} was too slow at line {number}, and is switched off.",
                )
        return found

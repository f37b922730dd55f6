"""Patterns that a user writes for a log: named groups are tags, and `step` is the step."""

import re
from functools import lru_cache

import regex

MAX_PATTERN_LENGTH = 1000
MAX_REPEATS = 100_000

_EXAMPLE = r"step (?P<step>\d+): loss (?P<loss>\S+)"


def check_pattern(text: str) -> None:
    """Raise ValueError, saying what is wrong, unless the pattern can be used."""
    compile_pattern(text)


@lru_cache(maxsize=64)
def compile_pattern(text: str) -> regex.Pattern[str]:
    if len(text) > MAX_PATTERN_LENGTH:
        raise ValueError(f"A pattern may have {MAX_PATTERN_LENGTH} characters, not {len(text)}.")
    # `regex` unrolls counted repeats as it compiles, where no time limit applies.
    unrolled = 1
    for count in re.findall(r"\{(\d+)[,}]", re.sub(r"\s", "", text)):
        unrolled *= max(int(count), 1)
    if unrolled > MAX_REPEATS:
        raise ValueError("The pattern's counted repeats, like {1000}, are too large. Use + or *.")
    try:
        pattern = regex.compile(text)
    except (regex.error, ValueError, KeyError, OverflowError, RecursionError) as error:
        raise ValueError(f"The pattern is not a regular expression: {error}.") from None
    if not pattern.groupindex.keys() - {"step"}:
        raise ValueError(f"The pattern needs a named group for each value, as in {_EXAMPLE}")
    return pattern

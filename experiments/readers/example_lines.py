"""A pattern that is written as an example of its lines: `T={step} E={energy} F=0.25`.

It reads every line with the same words and punctuation, whatever its numbers, padding, time
stamps and progress bars are. Its regular expression is made here.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

NAME = r"[^\W\d][\w /@.:%+-]{0,99}"

_PLACEHOLDER = re.compile(rf"\{{\{{|\}}\}}|(?<!\\[pPN])\{{({NAME})\}}")
_PLAIN = r"(?:\d+\.\d+|\d+(?:\.(?![.\w])|\.(?=[eEdD][-+]?\d))?|\.\d+)(?:[eE][-+]?\d+|[dD][-+]\d+)?"
_GROUPED = r"(?<![\d,])\d{1,3}(?:,\d{3})+(?:\.\d+)?(?!,?\d)"  # 1,200.5
_NOT_FINITE = r"(?<!\w)(?i:nan|inf(?:inity)?)(?!\w)"
_SIGN = r"(?<![^\W\d])(?<![-+])(?<!\d(?=.\d+(?![\d.])))[-+]"  # not that of top-5 or 3-7
_MONTHS = "Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec"
_UNITS = r"(?:[num\u00b5]?s|secs?|mins?|[mh]|[kKMGT]i?B?|B|it/s|s/it)(?![\w/])|[mu]?s/\w+"
# Parts that differ from line to line, and hold no value: what finds one, and what stands for it.
_VARYING = {
    "date": (r"\d{2,4}(?:-\d\d-|/\d\d/)\d{2,4}T?", r"\d+[-/]\d+[-/]\d+T?"),
    "clock": (
        r"(?:\d+ days?, )?\d+(?::\d\d)+(?:(?<=:\d\d:\d\d)[.,]\d+)?(?!\.?\d)(?: ?[AP]M)?",
        r"(?:(?:\d+ days?, )?\d+(?::\d\d)+(?:[.,]\d+)??(?: ?[AP]M)?|\?)",
    ),
    "version": (r"\d+(?:\.\d+){2,}", r"\d+(?:\.\d+){2,}"),
    "day": (rf"\b(?:{_MONTHS}|Mon|Tue|Wed|Thu|Fri|Sat|Sun)\b", r"[A-Z][a-z]{2}"),
    "meter": (r"(?<=%)\|[^|]*\|", r"\|[^|]*\|"),
    "arrow": (r"\[[=>.#\- ]{5,}\]", r"\[[=>.#\- ]+\]"),
    "blocks": (r"[\u2501\u2578\u257a\u2588-\u2593]+", r"[\u2501\u2578\u257a\u2588-\u2593]*+"),
    "id": (r"\b(?=\d*[a-f]+\d+[a-f])[\da-f]{7,}\b", r"[\da-f]++"),
}
_TOKEN = re.compile(
    "".join(f"(?P<{kind}>{finder})|" for kind, (finder, _) in _VARYING.items())
    + rf"(?P<number>(?:{_SIGN})?"
    + rf"(?:{_GROUPED}|(?!(?<=[\w.])\.){_PLAIN}|{_NOT_FINITE}))"
    + rf"|(?P<unit>(?:(?<=\d)|(?<=\d ))(?:{_UNITS}))|(?P<word>[^\W\d]+)|(?P<mark>\S)"
)


class LineToken(NamedTuple):
    kind: str
    text: str  # of a placeholder, its name
    start: int
    end: int


def tokens_in(line: str) -> list[LineToken]:
    return [
        LineToken(found.lastgroup or "", found[0], *found.span()) for found in _TOKEN.finditer(line)
    ]


def names_in(pattern: str) -> list[str]:
    """The names in braces. A regular expression, which has a named group, has none."""
    if re.search(r"\(\?P?<", pattern):
        return []
    return [name for name in _PLACEHOLDER.findall(pattern) if name]


def escaped(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


def expression(example: str) -> str:
    """The regular expression, with one group for each of `names_in(example)`."""
    tokens = list(_example_tokens(example))
    kinds = [token.kind for token in tokens]
    is_list = any(
        token.text == "," and kinds[index + 1] in ("number", "placeholder")
        for index, token in enumerate(tokens[:-1])
        if tokens[index + 1].start == token.end
    )
    number = rf"(?>[-+]?(?:{'' if is_list else _GROUPED + '|'}{_PLAIN}|{_NOT_FINITE}))"
    parts = [r"^\s*+"]
    for index, token in enumerate(tokens):
        if index and {kinds[index - 1], token.kind} <= {"number", "placeholder"}:
            parts.append(r"(?:\s++|(?=[-+]))")  # Fortran leaves no space before a sign
        elif index:
            parts.append(r"\s*+")
        if token.kind == "placeholder":
            parts.append(f"({number})")
        elif token.kind == "number" and not _is_in_a_values_name(tokens, index):
            parts.append(rf"(?:{number}|\?)")
        elif token.kind == "unit":
            parts.append(f"(?:{_UNITS})")
        else:
            parts.append(
                _VARYING[token.kind][1] if token.kind in _VARYING else re.escape(token.text)
            )
    return "".join(parts) + r"[\s*]*+$"  # a star often marks a best value


def _example_tokens(example: str) -> Iterator[LineToken]:
    line, names, end = "", {}, 0
    for found in _PLACEHOLDER.finditer(example):
        line += example[end : found.start()]
        if found[1]:
            names[len(line)] = found[1]
        line += "$" if found[1] else found[0][0]
        end = found.end()
    for token in tokens_in(line + example[end:]):
        name = names.get(token.start)
        yield LineToken("placeholder", name, token.start, token.end) if name else token


def _is_in_a_values_name(tokens: list[LineToken], index: int) -> bool:
    """The 1 of `top1: {accuracy}`, without which lines with `top5` would be read too."""
    before, number = tokens[index - 1], tokens[index]
    is_attached = before.end == number.start and (before.kind == "word" or before.text in "@-")
    if not is_attached or not number.text.isdigit():
        return False
    later = tokens[index + 1 :]
    while later and later[0].kind == "word" and later[0].start == number.end:
        number, *later = later
    value = next((token for token in later if token.kind != "mark"), None)
    return bool(value and value.kind == "placeholder" and value.text != "step")

"""The syntax of a filter of runs: words and conditions, joined by `and`, `or` and brackets."""

import re
from collections.abc import Iterator
from typing import NamedTuple

MAX_TERMS = 12

_QUOTED = r""""[^"]*"|'[^']*'(?![^\s)<>=!,&|])"""
_WORD = r"""[^\s<>=!"()&|](?:[^\s<>=!"()&|]|\([^\s()]*\))*"""  # such as mAP50(B)
_NESTED = r"\[.*?\](?=\s*(?:[)&|]|\Z)|,?\s+[^\s,\]}])|\{.*?\}(?=\s*(?:[)&|]|\Z)|,?\s+[^\s,\]}])"
_TOKEN = re.compile(
    rf"(?P<name>{_QUOTED}|{_WORD})\s*(?P<operator><=|>=|==|!=|<>|<|>|=)\s*"
    rf"(?P<value>{_QUOTED}|{_NESTED}|[^\s<>=!\"()&|](?:[^\s\"()&|]|\([^\s()]*\))*)?"
    rf"|(?P<sign>[()]|&&?|\|\|?|(?:and|or)(?![^\s(]))"
    rf"|(?P<word>{_QUOTED}|{_NESTED}|{_WORD}|[^\s\"]+)",
    re.IGNORECASE,
)
_PLAIN = str.maketrans(
    {"“": '"', "”": '"', "„": '"', "≤": "<=", "≥": ">=", "≠": "!=", "\N{MINUS SIGN}": "-"}
    | dict.fromkeys("\N{LEFT SINGLE QUOTATION MARK}\N{RIGHT SINGLE QUOTATION MARK}", "'")
)
_SPREAD = re.compile(r"(?<=\d)\s*±\s*[\d.e+-]+")  # which follows a mean that was copied


class FilterError(ValueError):
    """A filter or an ordering that cannot be read. The message says how to correct it."""

    def __init__(self, message: str, field: str = "q") -> None:
        super().__init__(message)
        self.field = field


class Term(NamedTuple):
    """A condition, or else a word to look for, which is its `value`."""

    name: str
    operator: str
    value: str
    is_quoted: bool = False

    def __str__(self) -> str:
        return f"{self.name}{self.operator}{self.value}" if self.name else f"“{self.value}”"


# Alternatives, each a list of what must all hold
Expression = list[list["Term | Expression"]]


def read(text: str) -> Expression:
    """`and` binds more tightly than `or`. A bracket that has no partner is passed over."""
    stack: list[Expression] = [[[]]]
    for token in _tokens(text):
        if token == "(" and len(stack) <= MAX_TERMS:
            inner: Expression = [[]]
            stack[-1][-1].append(inner)
            stack.append(inner)
        elif token == ")" and len(stack) > 1:
            stack.pop()
        elif token in ("or", "|", "||"):
            stack[-1].append([])
        elif isinstance(token, Term):
            stack[-1][-1].append(token)
    if len(list(terms(stack[0]))) > MAX_TERMS:
        raise FilterError(
            f"A filter takes at most {MAX_TERMS} words and conditions. Put a phrase in quotes."
        )
    return stack[0]


def terms(expression: Expression) -> Iterator[Term]:
    for part in (part for parts in expression for part in parts):
        yield from [part] if isinstance(part, Term) else terms(part)


def _tokens(text: str) -> Iterator[Term | str]:
    for found in _TOKEN.finditer(_SPREAD.sub("", text.translate(_PLAIN))):
        name, operator, value, word = found.group("name", "operator", "value", "word")
        if found["sign"]:
            yield found["sign"].lower()
        elif word and word[0] in "<>=":
            raise FilterError(f"{word} needs a name before it, as in lr<0.01.")
        elif word:
            yield Term("", "", *_unquoted(word))
        elif not value:
            raise FilterError(f"{name}{operator} needs a value, as in lr<0.01.")
        else:
            plain = {"==": "=", "<>": "!="}.get(operator, operator)
            yield Term(_unquoted(name)[0], plain, *_unquoted(value))


def _unquoted(text: str) -> tuple[str, bool]:
    if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'":
        return text[1:-1], True
    return text.removesuffix(","), False

"""Splits R source into tokens."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum


class RError(ValueError):
    """R that is wrong, or outside the part of the language that qboard reads."""

    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


class TokenType(Enum):
    NUMBER = "number"
    STRING = "string"
    NAME = "name"
    SYMBOL = "symbol"
    NEWLINE = "newline"
    END = "end"


@dataclass(frozen=True)
class RToken:
    kind: TokenType
    text: str
    line: int
    start: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)


_TOKEN = re.compile(
    r"""
      (?P<blank>   [^\S\n]+ | \#[^\n]* )
    | (?P<newline> \n )
    | (?P<number>  (?: 0[xX][0-9a-fA-F]{1,16}
                     | (?:[0-9]+\.?[0-9]*|\.[0-9]+) (?:[eE][-+]?[0-9]+)? ) L? )
    | (?P<string>  "(?>(?:[^"\\]|\\.)*)" | '(?>(?:[^'\\]|\\.)*)' )
    | (?P<name>    (?:[^\W\d_]|\.)[\w.]* | `[^`\n]+` )
    | (?P<symbol>  <<- | <- | -> | <= | >= | == | != | && | \|\| | :: | \*\* | %[^%\s]{0,20}%
                   | [-+*/^<>=!&|:,;(){}\[\]\\$~] )
    """,
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|.)", re.DOTALL)
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r"} | {same: same for same in "\\\"'` \n"}


def tokenize(source: str) -> Iterator[RToken]:
    position, line = 0, 1
    while position < len(source):
        match = _TOKEN.match(source, position)
        if match is None:
            raise RError(line, _error_message(source[position]))
        if match.lastgroup != "blank":
            yield RToken(TokenType(match.lastgroup), match.group(), line, position)
        line += match.group().count("\n")
        position = match.end()
    yield RToken(TokenType.END, "", line, position)


def _error_message(character: str) -> str:
    if character in "\"'`":
        return f"the quote {character} that opens here is never closed"
    if character in "\u2018\u2019\u201c\u201d":
        return f'{character} is a typographic quote; write " instead'
    return f"unexpected {character!r}"


def number_value(token: RToken) -> float:
    digits = token.text.removesuffix("L")
    return float(int(digits, 16)) if digits[:2] in ("0x", "0X") else float(digits)


def string_value(token: RToken) -> str:
    def unescape(match: re.Match[str]) -> str:
        code = match.group(1)
        if len(code) > 1:
            return chr(int(code[1:], 16))
        if code not in _ESCAPED:
            raise RError(token.line, f"unknown escape \\{code}; write \\\\ for a backslash")
        return _ESCAPED[code]

    return _ESCAPE.sub(unescape, token.text[1:-1])

"""Bash words, expanded as far as that is possible without running anything."""

import re
from collections.abc import Iterator, MutableMapping
from typing import NamedTuple

import regex

from clusters.text import CURLY_QUOTES, LineError
from experiments.spec.limits import MAX_TEXT

UNKNOWN = "\0"  # in a value, stands for text that only running the file would give
SEPARATORS = ("\n", ";", ";;", "&&", "||", "|", "&", "(", ")")

_GRAMMAR = r"""(?(DEFINE)
    (?<dollar>\$(?![({]))
    (?<single>'[^']*+')
    (?<double>"(?:[^"\\$`]++|(?&special)|(?&dollar))*+")
    (?<round>\((?:[^()'"\\]++|\\.|(?&single)|(?&double)|(?&round))*+\))
    (?<curly>\$\{(?:[^}'"\\$`]++|(?&single)|(?&double)|(?&special)|(?&dollar))*+\})
    (?<special>\\.|`[^`]*+`|\$(?&round)|(?&curly))
)"""
_FLAGS = regex.VERBOSE | regex.DOTALL
_TOKEN = regex.compile(
    rf"""{_GRAMMAR} (?:[ \t]++|\\\n|\#[^\n]*+)*+
    (?<token> \Z | ;; | && | \|\| | [\n;|&()]
      | (?:=(?&round)|[<>]&|[^ \t\n;|&()'"\\$`=]++
          |(?&single)|(?&double)|(?&special)|(?&dollar)|=)++ )""",
    _FLAGS,
)
_PIECE = regex.compile(
    rf"{_GRAMMAR} (?&single)|(?&double)|(?&special)|\$(?:\w+|[@*\#?$!])|.", _FLAGS
)
_QUOTED_PIECE = regex.compile(rf"{_GRAMMAR} (?&special)|\$(?:\w+|[@*\#?$!])|.", _FLAGS)
_VARIABLE = re.compile(r"\$([A-Za-z_]\w*)|\$\{([A-Za-z_]\w*)(?:(:?[-=+?])(.*))?\}", re.DOTALL)
_HERE_DOCUMENT = re.compile(r"""(?<!<)<<-?[ \t]*["'\\]?([A-Za-z_]\w*)""")
_MAX_NESTING = 50


class Statement(NamedTuple):
    line: int
    words: list[str]
    separator: str  # what ends it


def statements(text: str) -> Iterator[Statement]:
    position, line, first_line = 0, 1, 1
    words: list[str] = []
    text += "\n"
    while position < len(text):
        try:
            found = _TOKEN.match(text, position, timeout=2)
        except (TimeoutError, MemoryError):
            found = None
        if not found or found["token"].count("${") > _MAX_NESTING:
            raise LineError(line, "a quote or bracket is not closed")
        token, end = found["token"], found.end()
        if re.match(rf"(\w+=)?[{CURLY_QUOTES}]", token):
            raise LineError(line, 'has curly quotes. Write straight ones (")')
        if token in SEPARATORS:
            if here := _HERE_DOCUMENT.search(" ".join(words)):
                last = re.compile(rf"(?m)^\t*{here[1]}$").search(text, end)
                end = last.end() if last else len(text)
            yield Statement(first_line if words else line, words, token)
            words = []
        else:
            first_line = first_line if words else line
            words.append(token)
        line, position = line + text.count("\n", position, end), end


def expand(word: str, variables: MutableMapping[str, str], unset: str, quoted: bool = False) -> str:
    """The word's value. `unset` stands in for a variable that has none."""
    value = ""
    for found in (_QUOTED_PIECE if quoted else _PIECE).finditer(word):
        piece = found[0]
        if len(piece) == 1:
            value += piece
        elif piece[0] == "'":
            value += piece[1:-1]
        elif piece[0] == '"':
            value += expand(piece[1:-1], variables, unset, quoted=True)
        elif piece[0] == "\\":
            value += piece if quoted and piece[1] not in '$`"\\\n' else piece[1].strip("\n")
        else:
            value += _substitute(piece, variables, unset)
        if len(value) > MAX_TEXT:
            return UNKNOWN
    return value


def _substitute(piece: str, variables: MutableMapping[str, str], unset: str) -> str:
    if not (found := _VARIABLE.fullmatch(piece)):
        return UNKNOWN
    name, operator = found[1] or found[2], found[3] or ""
    value = variables.get(name)
    is_set = bool(value) if operator.startswith(":") else value is not None
    if operator.endswith("+"):
        return expand(found[4], variables, unset) if is_set else ""
    if is_set or not operator.endswith(("-", "=")):
        return unset if value is None else value
    value = expand(found[4], variables, unset)
    if operator.endswith("="):
        variables[name] = value
    return value

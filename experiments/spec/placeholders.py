"""Placeholders in a command.

A simple value is written in place. Any other is assigned to a variable ahead of the command, and
the placeholder becomes a reference to it: bash never parses what a variable holds.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import lru_cache

from clusters.shell import quote
from clusters.text import line_at, nearest, unstorable
from experiments.spec.arguments import DEFAULT_STYLE, argument_words, written
from experiments.spec.errors import Problem, SpecError
from experiments.spec.limits import MAX_PLACEHOLDERS
from experiments.spec.quoting import PLACEHOLDER_MARK, Quoting, QuotingError, find_quoting

ARGS = "args"
LABEL = "id"

PLACEHOLDER = re.compile(r"\{\{\{\{|\{\{ *+(\w[\w./-]*+(?>(?: [\w./-]++)*)) *+\}\}")
_SIMPLE = re.compile(r"[\w./+-]{1,200}", re.ASCII)
# Also --lr=0.1 and model.lr=0.1, which bash cannot take for an assignment as it could lr=0.1
_SIMPLE_ARGUMENT = re.compile(r"(?!\w+\+?=)[\w./+=-]{1,200}", re.ASCII)
_KEYWORD = re.compile(
    "if|then|else|elif|fi|case|esac|for|select|while|until|do|done|in|function|time|coproc"
)
# Neighbours that cannot combine with a simple value into a variable, a pattern or a redirection.
_HARMLESS_BEFORE = re.compile(rf"""(\A|\s)[\w./=:'"{PLACEHOLDER_MARK}-]*\Z""")
_HARMLESS_AFTER = re.compile(rf"""[\w./:'"{PLACEHOLDER_MARK}-]*(\Z|[\s;|&)])""")
REFERENCE = {
    Quoting.BARE: '"${%s}"',
    Quoting.SINGLE: "'\"${%s}\"'",
    Quoting.ANSI: "'\"${%s}\"$'",
    Quoting.DOUBLE: "${%s}",
    Quoting.HERE_DOCUMENT: "${%s}",
}


@dataclass(frozen=True)
class _Placeholder:
    name: str
    quoting: Quoting
    takes_simple_value: bool
    text_after: str


def render_command(command: str, params: Mapping[str, object], style: str = DEFAULT_STYLE) -> str:
    """Bash text for one run. A parameter that is absent from `params` is empty text."""
    variables: dict[str, str] = {}

    def fill(
        value: str, quoting: Quoting, in_place: bool, simple: re.Pattern[str] = _SIMPLE
    ) -> str:
        if in_place and simple.fullmatch(value) and not _KEYWORD.fullmatch(value):
            return value
        return REFERENCE[quoting] % variables.setdefault(value, f"qboard_{len(variables) + 1}")

    text, holes = _read(command)
    for hole in holes:
        if hole.quoting is Quoting.COMMENT:
            text += f"{{{{{hole.name}}}}}"
        elif hole.name == ARGS:
            words = argument_words(params, style)
            text += " ".join(fill(word, Quoting.BARE, True, _SIMPLE_ARGUMENT) for word in words)
        elif hole.name == LABEL and LABEL not in params:
            text += REFERENCE[hole.quoting] % "QBOARD_RUN_LABEL"
        else:
            text += fill(written(params.get(hole.name)), hole.quoting, hole.takes_simple_value)
        text += hole.text_after
    return "".join(f"{name}={quote(value)}\n" for value, name in variables.items()) + text


def placeholders(command: str) -> list[str]:
    """The names that the command uses, outside its comments."""
    holes = _read(command)[1]
    return list(dict.fromkeys(hole.name for hole in holes if hole.quoting is not Quoting.COMMENT))


def check_command(command: str, parameters: Collection[str]) -> None:
    known = dict.fromkeys([*parameters, ARGS, LABEL])
    problems = []
    for name in [name for name in placeholders(command) if name not in known][:10]:
        close = nearest(name, known)
        advice = f"Did you mean {{{{{close}}}}}?" if close else "Give it under params."
        cause = f"{{{{{name}}}}} is not a parameter. {advice} For a literal {{{{, write {{{{{{{{"
        problems.append(Problem("command", cause))
    if problems:
        raise SpecError(problems)


@lru_cache(maxsize=32)
def _read(command: str) -> tuple[str, tuple[_Placeholder, ...]]:
    """The text before the first placeholder, and each placeholder with the text after it."""
    if PLACEHOLDER_MARK in command:
        raise SpecError.at("command", unstorable(PLACEHOLDER_MARK))
    names = [found[1] for found in PLACEHOLDER.finditer(command) if found[1]]
    if len(names) > MAX_PLACEHOLDERS:
        raise SpecError.at("command", f"has more than {MAX_PLACEHOLDERS:,} placeholders")
    marked = PLACEHOLDER.sub(lambda found: PLACEHOLDER_MARK if found[1] else "{{", command)
    try:
        text, quotings = find_quoting(marked)
    except QuotingError as refusal:
        line = f"line {line_at(marked, refusal.position)}: " if "\n" in marked else ""
        raise SpecError.at("command", f"{line}{refusal}") from None
    first, *pieces = text.split(PLACEHOLDER_MARK)
    holes, position = [], len(first)
    for name, quoting, piece in zip(names, quotings, pieces, strict=True):
        before, after = text[max(0, position - 200) : position], text[position + 1 : position + 200]
        alone = not before[-1:].strip(" \t\n(") and not after[:1].strip(" \t\n;|&)")
        if (
            name == ARGS
            and quoting is not Quoting.COMMENT
            and not (quoting is Quoting.BARE and alone)
        ):
            raise SpecError.at(
                "command", "{{args}} is several words: write it unquoted, with spaces around it"
            )
        harmless = bool(_HARMLESS_BEFORE.search(before) and _HARMLESS_AFTER.match(after))
        holes.append(
            _Placeholder(name, quoting, harmless and quoting is not Quoting.HERE_DOCUMENT, piece)
        )
        position += 1 + len(piece)
    return first, tuple(holes)

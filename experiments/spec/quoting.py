"""Finds how bash would quote each placeholder of a command, (see PLACEHOLDER_MARK)."""

import re
from dataclasses import dataclass, field
from enum import Enum, auto

from clusters.text import CURLY_QUOTES
from experiments.spec.limits import MAX_DEPTH, MAX_TEXT

PLACEHOLDER_MARK = "\0"  # no command can hold it


class Quoting(Enum):
    BARE = auto()
    SINGLE = auto()
    ANSI = auto()  # $'...'
    DOUBLE = auto()
    HERE_DOCUMENT = auto()
    COMMENT = auto()


class QuotingError(ValueError):
    def __init__(self, position: int, cause: str) -> None:
        super().__init__(cause)
        self.position = position


_LOOKAHEAD = 1000  # characters that one test or declaration may span
_BREAKS = " \t\n;&|()<>"
HERE = re.compile(r"""<<(-?)[ \t]*((?:[^\s;&|()<>'"\\]|\\.|'[^']*'|"[^"]*")+)""")
_ANSI = re.compile(r"\$'(?>(?:[^'\\]|\\.)*)'", re.DOTALL)
_SUBSCRIPT = re.compile(r"\w*\[[^\]\n]{0,200}\]\+?=")
_INTEGER_DECLARATION = re.compile(r"(declare|local|typeset) +-\w*i")
_ARITHMETIC_TEST = re.compile(r"\s-(eq|ne|lt|le|gt|ge|v)\s")
_COMMAND_START = re.compile(r"([;&|(){!\n]|\b(then|do|else|elif|if|while|until))[ \t]*\Z")
_TYPOGRAPHY = f"{CURLY_QUOTES}\u00a0\u2013\u2014"
_ARITHMETIC = "in arithmetic, where bash would evaluate its value"


def find_quoting(text: str) -> tuple[str, list[Quoting]]:
    """The command, ready for substitution, and the quoting at each placeholder.

    A quoted here-document expands nothing, so one with a placeholder is rewritten unquoted.
    """
    scanner = Scanner(text)
    scanner.commands(closer=None)
    for start, end, replacement in sorted(scanner.edits, reverse=True):
        text = text[:start] + replacement + text[end:]
    return text, [scanner.holes[position] for position in sorted(scanner.holes)]


@dataclass
class Scanner:
    text: str
    at: int = 0
    depth: int = 0
    holes: dict[int, Quoting] = field(default_factory=dict)
    edits: list[tuple[int, int, str]] = field(default_factory=list)

    def commands(self, closer: str | None) -> None:
        """Unquoted text, up to the `)` that matches an opening one, or to the end."""
        opened = self.at
        pending: list[re.Match[str]] = []
        word_starts, cases = True, 0
        while self.at < len(self.text):
            character, start = self.text[self.at], self.at
            if character == closer and not cases:
                self.at += 1
                return
            if word_starts and self._keyword("case"):
                cases += 1  # until its esac, a `)` ends a pattern
            elif word_starts and cases and self._keyword("esac"):
                cases -= 1
            if word_starts and self._whole_word():
                pass
            elif self._take("\\\n"):
                continue
            elif self._take("<<<"):
                pass
            elif here := HERE.match(self.text, self.at):
                self._refuse(start, here.end(), "in the word that ends a here-document")
                pending.append(here)
                self.at = here.end()
            elif self._take("\n"):
                while pending:
                    self._here_document(pending.pop(0))
            elif character in _TYPOGRAPHY and (word_starts or character == "\u00a0"):
                raise QuotingError(
                    start,
                    f"{character} ({character!a}) is a word processor's curly quote, dash or "
                    "space, which bash takes for a letter. Type the plain one, or quote it",
                )
            elif not (self._quotes() or self._expansion()):
                self._plain(Quoting.BARE)
            word_starts = character in _BREAKS
        self._unclosed(opened, "(" if closer else None)

    def _keyword(self, word: str) -> bool:
        after = self.text[self.at + len(word) : self.at + len(word) + 1]
        if not (self.text.startswith(word, self.at) and after in _BREAKS):
            return False
        return bool(_COMMAND_START.search(f"\n{self.text[max(0, self.at - 200) : self.at]}"))

    def _whole_word(self) -> bool:
        """What has a meaning only at the start of a word. True if it was consumed."""
        start = self.at
        if self._take("#"):
            self._mark(start, self._line_end(start), Quoting.COMMENT)
        elif self._take("((") or self._take("for(("):
            self._opaque("(", ")", 2, _ARITHMETIC)
        elif self._take("<(") or self._take(">(") or self._take("("):
            if not self._is_pattern(start):
                self._nested()
        elif subscript := _SUBSCRIPT.match(self.text, start):
            self._refuse(start, subscript.end(), _ARITHMETIC)
        elif self._keyword("let") or _INTEGER_DECLARATION.match(self.text, start):
            self._refuse(start, self._find(r"[;&|\n]", start, _LOOKAHEAD), _ARITHMETIC)
        elif self._keyword("[["):
            end = self._find(r"\s\]\]", start, _LOOKAHEAD)
            if _ARITHMETIC_TEST.search(self.text, start, end):
                self._refuse(start, end, f"{_ARITHMETIC}. Use [ ] in place of [[ ]]")
        return self.at > start

    def _is_pattern(self, start: int) -> bool:
        """Does this `(` only open a pattern of a case?"""
        return bool(re.search(r"(;;&?|;&|\bin)\s*\Z", self.text[max(0, start - 200) : start]))

    def _quotes(self) -> bool:
        start = self.at
        if self.text.startswith("$'", start):
            quoted = _ANSI.match(self.text, start)
            self._unclosed(start, None if quoted else "$'")
            end = quoted.end() if quoted else start
            for escape in re.finditer(r"\\c?.", self.text[start:end], re.DOTALL):
                self._refuse(start + escape.start(), start + escape.end(), "after a backslash")
            self._mark(start, end, Quoting.ANSI)
        elif self._take("'"):
            end = self.text.find("'", self.at)
            self._unclosed(start, "'" if end < 0 else None)
            self._mark(start, end + 1, Quoting.SINGLE)
        elif self._take('"'):
            while not self._take('"'):
                self._unclosed(start, '"' if self.at >= len(self.text) else None)
                if not self._expansion():
                    self._plain(Quoting.DOUBLE)
        return self.at > start

    def _expansion(self) -> bool:
        """What bash acts on both outside and inside double quotes."""
        start = self.at
        if self._take("\\"):
            self.at += 1
            self._refuse(start, self.at, "after a backslash")
        elif self._take("$$"):
            pass
        elif self._take("$(("):
            self._opaque("(", ")", 2, _ARITHMETIC)
        elif self._take("$["):
            self._opaque("[", "]", 1, _ARITHMETIC)
        elif self._take("${"):
            self._opaque("${", "}", 1, "inside ${...}. Assign it to a variable first")
        elif self._take("$("):
            self._nested()
        elif self._take("`"):
            while not self._take("`"):
                self._unclosed(start, "`" if self.at >= len(self.text) else None)
                self.at += 2 if self.text[self.at] == "\\" else 1
            self._refuse(start, self.at, "between backticks. Use $(...)")
        elif self.text.startswith(f"${PLACEHOLDER_MARK}", start):
            self._refuse(start, start + 2, "right after $. Write {{name}} without it")
        return self.at > start

    def _nested(self) -> None:
        self._descend()
        self.commands(closer=")")
        self.depth -= 1

    def _opaque(self, opener: str, closer: str, unclosed: int, place: str) -> None:
        """Skip a bracketed construct in which no placeholder may stand."""
        self._descend()
        start = self.at
        while unclosed:
            self._unclosed(start, opener if self.at >= len(self.text) else None)
            if self._take(opener):
                unclosed += 1
            elif self._take(closer):
                unclosed -= 1
            elif not (self._quotes() or self._expansion()):
                self.at += 1
        self._refuse(start, self.at, place)
        self.depth -= 1

    def _here_document(self, here: re.Match[str]) -> None:
        start = self.at
        delimiter = re.sub(r"""\\(.)|'([^']*)'|"([^"]*)\"""", r"\1\2\3", here[2])
        tabs = r"\t*" if here[1] else ""
        # In an unquoted one, a backslash joins the next line to its own.
        joined = r"(?<![^\\]\\\n)" if delimiter == here[2] else ""
        end = self._find(rf"(?m)^{joined}{tabs}{re.escape(delimiter)}$", start)
        body, after = self.text[start:end], self._line_end(end)
        if PLACEHOLDER_MARK in body and delimiter == here[2]:
            while self.at < end:
                if not self._expansion():
                    self._plain(Quoting.HERE_DOCUMENT)
        elif PLACEHOLDER_MARK in body:
            fresh = "END" + "_" * max(map(len, re.findall("END_*", body)), default=0)
            escaped = re.sub(r"[\\$`]", r"\\\g<0>", body if end < after else f"{body}\n")
            self.edits += [(*here.span(2), fresh), (start, after, escaped + fresh)]
            self._mark(start, end, Quoting.HERE_DOCUMENT)
        self.at = after + 1

    def _plain(self, quoting: Quoting) -> None:
        self._mark(self.at, self.at + 1, quoting)

    def _mark(self, start: int, end: int, quoting: Quoting) -> None:
        while (start := self.text.find(PLACEHOLDER_MARK, start, end)) >= 0:
            self.holes[start] = quoting
            start += 1
        self.at = end

    def _take(self, expected: str) -> bool:
        found = self.text.startswith(expected, self.at)
        self.at += len(expected) if found else 0
        return found

    def _find(self, pattern: str, start: int, within: int = MAX_TEXT) -> int:
        end = min(start + within, len(self.text))
        found = re.compile(pattern).search(self.text, start, end)
        return found.start() if found else end

    def _line_end(self, start: int) -> int:
        return self._find("\n", start)

    def _descend(self) -> None:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise QuotingError(self.at, f"nested more than {MAX_DEPTH} levels deep")

    def _refuse(self, start: int, end: int, place: str) -> None:
        if (position := self.text.find(PLACEHOLDER_MARK, start, end)) >= 0:
            raise QuotingError(position, f"a placeholder cannot stand {place}")

    def _unclosed(self, start: int, opener: str | None) -> None:
        if opener:
            raise QuotingError(start, f"{opener} is never closed")

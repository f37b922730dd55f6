"""Works out the variables that a bash settings file would set. Nothing in it is run.

A condition is True, False or None. None means that only running the file would decide it.
"""

import operator
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from clusters.text import LineError, shown
from experiments.spec.candle.words import UNKNOWN, Statement, expand, statements
from experiments.spec.limits import MAX_DEPTH

Truth = bool | None

_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)(\+?)=(.*)", re.DOTALL)
_DECLARATIONS = ("export", "declare", "readonly", "typeset")
_HARMLESS = ("echo", "printf", "set", "true")
_OPENERS = {"fi": "if", "esac": "case", "done": "loop", "}": "{"}
_COMPARISONS = {
    f"-{name}": getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")
}


@dataclass
class _Block:
    kind: str
    line: int
    runs: Truth  # the branch that is being read
    taken: Truth = False  # any branch before it
    subject: str = ""
    patterns: list[str] | None = None  # of a case, while they are being read


@dataclass
class Settings:
    variables: dict[str, str]
    places: dict[str, str] = field(default_factory=dict)  # where the files set each variable
    skipped: list[str] = field(default_factory=list)

    def read(self, filename: str, text: str) -> None:
        _SettingsReader(self, filename).read(text)


@dataclass
class _SettingsReader:
    settings: Settings
    filename: str
    blocks: list[_Block] = field(default_factory=list)
    status: Truth = True  # of the last command
    is_condition: bool = False
    is_function: bool = False

    def read(self, text: str) -> None:
        joint = ";"
        for statement in statements(text):
            if len(self.blocks) > MAX_DEPTH:
                raise LineError(statement.line, f"nested more than {MAX_DEPTH} levels deep")
            block = self.blocks[-1] if self.blocks else None
            if block and block.patterns is not None and statement.words != ["esac"]:
                self._pattern(block, block.patterns, statement)
            elif statement.words and not self._statement(statement, joint):
                return
            else:
                self._separator(statement, joint)
            if statement.words or statement.separator != "\n":
                joint = statement.separator
        if self.blocks:
            raise LineError(self.blocks[-1].line, f"this {self.blocks[-1].kind} is never closed")

    def _separator(self, statement: Statement, joint: str) -> None:
        if statement.separator == ";;":
            self._open("case", ";;", statement.line).patterns = []
        elif statement.separator == "(":  # a subshell's assignments do not outlast it
            self.blocks.append(_Block("(", statement.line, False))
        elif statement.separator == ")" and self.blocks and self.blocks[-1].kind == "(":
            self.blocks.pop()
            self.status, self.is_function = None, joint == "(" and not statement.words

    def _statement(self, statement: Statement, joint: str) -> bool:
        """False once the file has surely ended."""
        words = list(statement.words)
        while words and self._keyword(words, statement):
            del words[0]
        if not words:
            return True
        wanted = {"&&": self.status, "||": _not(self.status), "|": False}.get(joint, True)
        runs = _all([wanted, *(block.runs for block in self.blocks[: -self.is_condition or None])])
        if runs and words[0] in ("exit", "return"):
            self.settings.skipped.append(
                f"{self.filename} line {statement.line}: the file stops here with these settings"
            )
            return False
        status = None if runs is False else self._command(words, runs, statement)
        if joint == "&&":
            status = _all([self.status, status])
        elif joint == "||":
            status = _not(_all([_not(self.status), _not(status)]))
        self.status = status
        return True

    def _keyword(self, words: list[str], statement: Statement) -> bool:
        word, line = words[0], statement.line
        if word == "if":
            self.blocks.append(_Block("if", line, False))
        elif word in ("then", "elif", "else"):
            block = self._open("if", word, line)
            if word == "elif":
                block.runs = False
            else:
                _branch(block, self.status if word == "then" else True)
        elif word == "case" and len(words) > 2:
            self.blocks.append(_Block("case", line, False, subject=self._value(words[1])))
            self.blocks[-1].patterns = []
            self._pattern(self.blocks[-1], [], statement._replace(words=words[3:]))
            del words[1:]
        elif word in ("for", "while", "until"):
            self.blocks.append(_Block("loop", line, None))
            del words[1:]
        elif word == "function":
            self.is_function = True
            del words[1:2]
        elif word == "{":
            self.blocks.append(_Block("{", line, False if self.is_function else None))
            self.is_function = False
        elif word in _OPENERS:
            self._open(_OPENERS[word], word, line)
            self.blocks.pop()
        elif word != "do":
            return False
        self.is_condition = word in ("if", "elif")
        return True

    def _open(self, kind: str, word: str, line: int) -> _Block:
        if not self.blocks or self.blocks[-1].kind != kind:
            raise LineError(line, f"{word} belongs to no {kind}")
        return self.blocks[-1]

    def _pattern(self, block: _Block, earlier: list[str], statement: Statement) -> None:
        block.patterns = patterns = earlier + [self._value(word) for word in statement.words]
        if statement.separator == ")":
            matches = any(fnmatchcase(block.subject, pattern) for pattern in patterns)
            _branch(block, None if UNKNOWN in block.subject + "".join(patterns) else matches)
            block.patterns = None

    def _command(self, words: list[str], runs: Truth, statement: Statement) -> Truth:
        place = f"{self.filename} line {statement.line}"
        if words[0] == "!" and words[1:]:
            return _not(self._command(words[1:], runs, statement)) if words[1] != "!" else None
        # `[[ a && b ]]` arrives in two parts, so either bracket marks a test.
        if words[0] in ("[", "[[", "test") or words[-1] == "]]":
            terms = [word for word in words if word not in ("[", "[[", "test", "]", "]]")]
            return _test(
                [self._value(term) for term in terms], globs=bool({"[[", "]]"} & set(words))
            )
        if words[0] in _DECLARATIONS or all(map(_ASSIGNMENT.fullmatch, words)):
            for found in filter(None, map(_ASSIGNMENT.fullmatch, words)):
                self._assign(found[1], f"${{{found[1]}}}" * len(found[2]) + found[3], runs, place)
        elif words[0] == ":":
            for found in filter(None, (re.match(r'"?\$\{(\w+):?=', word) for word in words)):
                self._assign(found[1], found.string, runs, place)
        elif words[0] == "unset" and runs:
            for name in words[1:]:
                self.settings.variables.pop(name, None)
        elif words[0] not in _HARMLESS:
            if statement.separator != "(":  # which defines a function
                self.settings.skipped.append(f"{place}: {shown(' '.join(words))} was not run")
            return None
        return True

    def _assign(self, name: str, word: str, runs: Truth, place: str) -> None:
        variables = self.settings.variables
        known = runs and not word.startswith("(")
        variables[name] = expand(word, variables, UNKNOWN) if known else UNKNOWN
        self.settings.places[name] = place

    def _value(self, word: str) -> str:
        return expand(word, self.settings.variables, "")


def _branch(block: _Block, condition: Truth) -> None:
    block.runs = _all([_not(block.taken), condition])
    block.taken = _not(_all([_not(block.taken), _not(condition)]))


def _test(terms: list[str], globs: bool) -> Truth:
    if any(UNKNOWN in term for term in terms):
        return None
    match terms:
        case ["!", *rest] if rest and "!" not in rest:
            return _not(_test(rest, globs))
        case [text] | ["-n", text]:
            return bool(text)
        case ["-z", text]:
            return not text
        case [left, "=" | "==" | "!=" as sign, right]:
            return (fnmatchcase(left, right) if globs else left == right) != (sign == "!=")
        case [left, sign, right] if sign in _COMPARISONS:
            if all(re.fullmatch(r"-?\d{1,18}", number) for number in (left, right)):
                return bool(_COMPARISONS[sign](int(left), int(right)))
    return None


def _not(truth: Truth) -> Truth:
    return None if truth is None else not truth


def _all(truths: Iterable[Truth]) -> Truth:
    seen = set(truths)
    return False if False in seen else None if None in seen else True

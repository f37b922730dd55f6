"""Parses a command into bash's lists, pipelines and compound commands, with their positions."""

import re
from dataclasses import dataclass, field

from experiments.spec.quoting import HERE, QuotingError, Scanner

_BLANKS = re.compile(r"(?>(?:[ \t]|\\\n)*)(?:#[^\n]*)?")
_REDIRECTION = re.compile(r"\d*(&>>?|<<<|>>|[<>]&|<>|>\||[<>](?!\())")
_OUTPUT = re.compile(r"[1&]?>[>|]?")
_KEYWORD = re.compile(r"(?:[a-z]+|[{}!]|\[\[|\]\]|-p)(?=[\s;&|()<>]|\Z)")
_PARENTHESES = re.compile(r"[ \t]*\([ \t]*\)")
_CLOSERS = ("then", "elif", "else", "fi", "do", "done", "esac", "}")


@dataclass
class Command:
    """A simple command has words. A compound one has bodies, and perhaps conditions."""

    start: int
    end: int = 0
    words: list[str] = field(default_factory=list)
    word_ends: list[int] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)  # the files that take its standard output
    bodies: list[list["AndOrList"]] = field(default_factory=list)
    conditions: list[list["AndOrList"]] = field(default_factory=list)
    is_subshell: bool = False
    defines: str = ""  # the name of a function


@dataclass
class Pipeline:
    start: int
    commands: list[Command]
    is_negated: bool
    operator: str = ""  # that follows it: && or ||

    @property
    def end(self) -> int:
        return self.commands[-1].end


@dataclass
class AndOrList:
    pipelines: list[Pipeline]
    after_ampersand: int | None = None  # if it runs in the background


def parse_command(text: str) -> list[AndOrList]:
    """Raises `Refused` for what it cannot follow."""
    parser = _Parser(text)
    lists = parser.body()
    if parser.at < len(text):
        raise QuotingError(parser.at, "unexpected text")
    return lists


@dataclass
class _Parser(Scanner):
    here_documents: list[re.Match[str]] = field(default_factory=list)

    def body(self) -> list[AndOrList]:
        self._descend()
        lists: list[AndOrList] = []
        while True:
            self._skip_lines()
            ends = self.text.startswith((")", ";;", ";&"), self.at) or self.at >= len(self.text)
            if ends or self._next_keyword() in _CLOSERS:
                self.depth -= 1
                return lists
            lists.append(self._and_or_list())

    def _and_or_list(self) -> AndOrList:
        pipelines = [self._pipeline()]
        while self._take("&&") or self._take("||"):
            pipelines[-1].operator = self.text[self.at - 2 : self.at]
            self._skip_lines()
            pipelines.append(self._pipeline())
        if self._take("&"):
            return AndOrList(pipelines, self.at)
        if not self.text.startswith((";;", ";&"), self.at):
            self._take(";")
        return AndOrList(pipelines)

    def _pipeline(self) -> Pipeline:
        start = self.at
        if self._take_keyword("time"):
            self._take_keyword("-p")
        is_negated = self._take_keyword("!")
        commands = [self._command()]
        while not self.text.startswith("||", self.at) and (self._take("|&") or self._take("|")):
            self._skip_lines()
            commands.append(self._command())
        return Pipeline(start, commands, is_negated)

    def _command(self) -> Command:
        self._skip_blanks()
        command = Command(self.at)
        is_compound = self._compound(command)
        command.end = self.at
        while True:
            self._skip_blanks()
            if self._redirection(command):
                pass
            elif is_compound or not (word := self._word()):
                break
            elif not command.words and _PARENTHESES.match(self.text, self.at):
                self._function(command, word)
                is_compound = True
            else:
                command.words.append(word)
                command.word_ends.append(self.at)
            command.end = self.at
        if not command.start < command.end <= len(self.text):
            raise QuotingError(self.at, "a command is missing")
        return command

    def _compound(self, command: Command) -> bool:
        if self._take("(("):
            self._opaque("(", ")", 2, "")
            command.words = ["(("]
        elif self._take("("):
            command.is_subshell = True
            command.bodies.append(self._body_until(")"))
        elif self._take_keyword("{"):
            command.bodies.append(self._body_until("}"))
        elif self._take_keyword("[["):
            command.words = ["[["]
            while not self._take_keyword("]]"):
                self._word_or_operator()
        elif self._take_keyword("if"):
            self._if(command)
        elif self._take_keyword("while") or self._take_keyword("until"):
            command.conditions.append(self._body_until("do"))
            command.bodies.append(self._body_until("done"))
        elif self._take_keyword("for") or self._take_keyword("select"):
            self._for(command)
        elif self._take_keyword("case"):
            self._case(command)
        elif self._take_keyword("function"):
            self._skip_blanks()
            self._function(command, self._word())
        elif self._next_keyword() == "coproc":
            raise QuotingError(self.at, "a coprocess")
        else:
            return False
        return True

    def _if(self, command: Command) -> None:
        while not command.bodies or self._take_keyword("elif"):
            command.conditions.append(self._body_until("then"))
            command.bodies.append(self.body())
        if self._take_keyword("else"):
            command.bodies.append(self.body())
        self._expect("fi")

    def _for(self, command: Command) -> None:
        self._skip_blanks()
        if self._take("(("):
            self._opaque("(", ")", 2, "")
        else:
            self._word()
            self._skip_lines()
            if self._take_keyword("in"):
                self._skip_blanks()
                while self._word():
                    self._skip_blanks()
        self._skip_blanks()
        self._take(";")
        self._expect("do")
        command.bodies.append(self._body_until("done"))

    def _case(self, command: Command) -> None:
        self._skip_blanks()
        self._word()
        self._expect("in")
        self._skip_lines()
        while not self._take_keyword("esac"):
            while not self._take(")"):
                self._word_or_operator()
            command.bodies.append(self.body())
            any(map(self._take, (";;&", ";;", ";&")))
            self._skip_lines()

    def _function(self, command: Command, name: str) -> None:
        if parentheses := _PARENTHESES.match(self.text, self.at):
            self.at = parentheses.end()
        self._skip_lines()
        self._descend()
        body = self._command()
        self.depth -= 1
        self.at, command.defines = body.end, name
        command.bodies.append([AndOrList([Pipeline(body.start, [body], False)])])

    def _body_until(self, closer: str) -> list[AndOrList]:
        lists = self.body()
        self._expect(closer)
        return lists

    def _redirection(self, command: Command) -> bool:
        operator = _REDIRECTION.match(self.text, self.at)
        if operator is None:
            return False
        if here := HERE.match(self.text, operator.start(1)):
            self.here_documents.append(here)
            self.at = here.end()
        else:
            self.at = operator.end()
            self._skip_blanks()
            if (target := self._word()) != "/dev/null" and _OUTPUT.fullmatch(operator[0]):
                command.outputs.append(target)
        return True

    def _word(self) -> str:
        start = self.at
        while self.at < len(self.text):
            if self._take("<(") or self._take(">(") or self._take("=("):
                self._nested()
            elif any(self._take(f"{sign}(") for sign in "?*+@!"):  # a pattern of extglob
                self._opaque("(", ")", 1, "")
            elif self.text[self.at] in " \t\n;&|()<>":
                break
            elif not (self._quotes() or self._expansion()):
                self.at += 1
        return self.text[start : self.at]

    def _word_or_operator(self) -> None:
        self._unclosed(self.at, "[[ or case" if self.at >= len(self.text) else None)
        if not self._word():
            self.at += 1

    def _next_keyword(self) -> str:
        found = _KEYWORD.match(self.text, self.at)
        return found[0] if found else ""

    def _take_keyword(self, keyword: str) -> bool:
        self._skip_blanks()
        return self._next_keyword() == keyword and self._take(keyword)

    def _expect(self, closer: str) -> None:
        self._skip_lines()
        if not (self._take(closer) if closer == ")" else self._take_keyword(closer)):
            raise QuotingError(self.at, f"{closer} is missing")

    def _skip_blanks(self) -> None:
        if blanks := _BLANKS.match(self.text, self.at):
            self.at = max(self.at, blanks.end())

    def _skip_lines(self) -> None:
        self._skip_blanks()
        while self._take("\n"):
            while self.here_documents:
                self._here_document(self.here_documents.pop(0))
            self._skip_blanks()

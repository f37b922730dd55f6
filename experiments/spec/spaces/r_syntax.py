"""Parses R into a tree. As in R itself, operators, brackets and `if` are calls."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from experiments.spec.spaces.r_tokens import (
    RError,
    RToken,
    TokenType,
    number_value,
    string_value,
    tokenize,
)

MAX_DEPTH = 60

# How tightly each operator binds, in the order of R's ?Syntax.
_BINDING = {
    **dict.fromkeys(["=", "<-", "<<-", "->"], 1),
    **dict.fromkeys(["||", "|"], 2),
    **dict.fromkeys(["&&", "&"], 3),
    **dict.fromkeys(["==", "!=", "<", ">", "<=", ">="], 5),
    **dict.fromkeys(["+", "-"], 6),
    **dict.fromkeys(["*", "/"], 7),
    **dict.fromkeys(["%in%", "%%", "%/%"], 8),
    ":": 9,
    **dict.fromkeys(["^", "**"], 11),
}
_PREFIX_BINDING = {"!": 4, "-": 10, "+": 10}
_RIGHT_TO_LEFT = {"=", "<-", "<<-", "^", "**"}
_SAME_AS = {"=": "<-", "<<-": "<-", "**": "^", "&&": "&", "||": "|"}
_CLOSERS = {"(": ")", "[": "]", "{": "}"}


class Form(Enum):
    CONSTANT = auto()
    NAME = auto()
    CALL = auto()


@dataclass(frozen=True)
class Node:
    form: Form
    name: str  # of the variable, or of the function that is called
    line: int
    start: int
    end: int
    constant: float | str = ""
    arguments: tuple["Node", ...] = ()
    labels: tuple[str, ...] = ()  # one for each argument; empty where it is positional
    depth: int = 0

    def calls(self, *functions: str) -> bool:
        return self.form is Form.CALL and self.name in functions

    def variables(self) -> Iterator["Node"]:
        """The names below this node, in the order of the source."""
        if self.form is Form.NAME:
            yield self
        for argument in self.arguments:
            yield from argument.variables()


def parse_program(source: str) -> list[Node]:
    return _RParser(source).statements("")


def parse_expression(source: str) -> Node:
    return _RParser(source).whole_expression()


class _RParser:
    def __init__(self, source: str) -> None:
        self.tokens = list(tokenize(source))
        self.position = 0
        self.previous = self.current
        self.brackets: list[RToken] = []
        self.lines_end_statements = True
        self.nesting = 0

    @property
    def current(self) -> RToken:
        return self.tokens[self.position]

    def whole_expression(self) -> Node:
        self.lines_end_statements = False
        node = self.expression()
        if self.peek().kind is not TokenType.END:
            raise self.unexpected()
        return node

    def statements(self, closer: str) -> list[Node]:
        nodes: list[Node] = []
        while True:
            while self.current.text in ("\n", ";"):
                self.take()
            if self.current.text == closer:
                return nodes
            nodes.append(self.expression())
            if self.current.text not in ("\n", ";", closer):
                raise self.unexpected()

    def expression(self, tighter_than: int = 0) -> Node:
        self.nesting += 1
        self.check_depth(self.nesting)
        self.skip_lines()
        first = self.current
        node = self.operand()
        while (binding := _BINDING.get(self.peek().text, 0)) > tighter_than:
            operator = self.take().text
            right = self.expression(binding - (operator in _RIGHT_TO_LEFT))
            node = self.call(_SAME_AS.get(operator, operator), first, [node, right])
        self.nesting -= 1
        return node

    def operand(self) -> Node:
        first = self.current
        if first.text in _PREFIX_BINDING:
            self.take()
            return self.call(first.text, first, [self.expression(_PREFIX_BINDING[first.text])])
        if first.text in ("function", "\\"):
            return self.function()
        if first.text == "if":
            return self.conditional()
        if first.text in ("for", "while", "repeat"):
            raise RError(first.line, f"{first.text} loops are not supported; list the parameters")
        node = self.atom()
        if node.form is Form.NAME and self.peek().text == "(":
            node = self.call(node.name, first, *self.arguments())
        while self.peek().text == "[":
            node = self.call("[", first, [node, *self.arguments()[0]])
        return node

    def atom(self) -> Node:
        token = self.current
        if token.text in ("(", "{"):
            self.open(token.text)
            inside = [self.expression()] if token.text == "(" else self.statements("}")
            self.close()
            return self.call(token.text, token, inside)
        if token.kind is TokenType.NAME:
            self.take()
            if self.current.text == "::":
                self.take()
                if self.current.kind is not TokenType.NAME:
                    raise self.unexpected()
                self.take()
            name = self.previous.text.strip("`")
            return Node(Form.NAME, name, token.line, token.start, self.previous.end)
        if token.kind not in (TokenType.NUMBER, TokenType.STRING):
            raise self.unexpected()
        self.take()
        value = number_value(token) if token.kind is TokenType.NUMBER else string_value(token)
        return Node(Form.CONSTANT, "", token.line, token.start, token.end, value)

    def function(self) -> Node:
        first = self.take()
        formals, _ = self.arguments("(")
        return self.call("function", first, [*formals, self.expression(1)])

    def conditional(self) -> Node:
        first = self.take()
        self.open("(")
        parts = [self.expression()]
        self.close()
        parts.append(self.expression(1))
        # Inside braces, `else` may start a line; if none does, the line's end is put back.
        before = self.position
        if self.brackets:
            self.skip_lines()
        if self.peek().text == "else":
            self.take()
            parts.append(self.expression(1))
        else:
            self.position = before
        return self.call("if", first, parts)

    def arguments(self, opener: str = "") -> tuple[list[Node], list[str]]:
        self.open(opener or self.current.text)
        closer = _CLOSERS[self.brackets[-1].text]
        nodes: list[Node] = []
        labels = []
        while self.peek().text != closer:
            if nodes:
                if self.current.text != ",":
                    raise self.unexpected("; is a comma or a closing bracket missing before it?")
                comma = self.take()
                if self.peek().text == closer:
                    raise RError(comma.line, "R allows no comma after the last argument; remove it")
            node, label = self.expression(1), ""
            if self.peek().text == "=" and node.form is not Form.CALL:
                self.take()
                node, label = self.expression(1), node.name or str(node.constant)
            nodes.append(node)
            labels.append(label)
        self.close()
        return nodes, labels

    def call(
        self, name: str, first: RToken, nodes: Sequence[Node], labels: Sequence[str] = ()
    ) -> Node:
        depth = 1 + max((node.depth for node in nodes), default=0)
        self.check_depth(depth)
        span = (first.line, first.start, self.previous.end)
        named = tuple(labels) or ("",) * len(nodes)
        return Node(Form.CALL, name, *span, arguments=tuple(nodes), labels=named, depth=depth)

    def check_depth(self, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise RError(self.current.line, f"this is nested more than {MAX_DEPTH} levels deep")

    def open(self, bracket: str) -> None:
        if self.peek().text != bracket:
            raise self.unexpected()
        self.brackets.append(self.take())

    def close(self) -> None:
        if self.peek().text != _CLOSERS[self.brackets[-1].text]:
            raise self.unexpected()
        self.brackets.pop()
        self.take()

    def peek(self) -> RToken:
        significant = self.brackets[-1].text == "{" if self.brackets else self.lines_end_statements
        if not significant:
            self.skip_lines()
        return self.current

    def skip_lines(self) -> None:
        while self.current.kind is TokenType.NEWLINE:
            self.position += 1

    def take(self) -> RToken:
        self.previous = self.current
        self.position += 1
        return self.previous

    def unexpected(self, hint: str = "") -> RError:
        token = self.current
        if token.kind is not TokenType.END:
            return RError(token.line, f"unexpected {token.text[:40]!r}{hint}")
        if self.brackets:
            opener = self.brackets[-1]
            return RError(opener.line, f"the {opener.text} that opens here is never closed")
        return RError(self.previous.line, "the text ends in the middle of an expression")

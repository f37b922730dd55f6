"""A parameter's `trafo` and `requires`, which the mapping form keeps as R text."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

from experiments.spec.spaces.definitions import is_number
from experiments.spec.spaces.r_functions import FUNCTIONS, WHOLE_VECTOR, Scalar, Vector
from experiments.spec.spaces.r_syntax import Form, Node, parse_expression
from experiments.spec.spaces.r_tokens import RError
from experiments.spec.spaces.r_values import CONSTANTS, SYNTAX, Budget, Scope, unsupported

MAX_CHARACTERS = 2000
STEPS_FOR_ONE_CALL = 5000


@dataclass(frozen=True)
class Trafo:
    """Turns the value that is searched into the value that the model gets."""

    argument: str
    body: Node

    @classmethod
    def parse(cls, text: str, *, for_vector: bool) -> "Trafo":
        node = _parse(text)
        if node.form is Form.NAME and node.name in FUNCTIONS:
            node = _parse(f"function(x) `{node.name}`(x)")
        if not node.calls("function") or [a.form for a in node.arguments[:-1]] != [Form.NAME]:
            raise RError(node.line, "must be a function of one argument, as in function(x) 2^x")
        argument, body = node.arguments
        for call in _checked_calls(body):
            if for_vector and call.name in WHOLE_VECTOR:
                raise RError(call.line, f"must treat each element alone, and {call.name} does not")
        for variable in body.variables():
            if variable.name != argument.name and variable.name not in CONSTANTS:
                raise RError(variable.line, f"{variable.name} is not defined")
        return cls(argument.name, body)

    def __call__(self, searched: object, budget: Budget | None = None) -> Scalar:
        scope = Scope({self.argument: _vector(searched)}, budget or Budget(STEPS_FOR_ONE_CALL))
        result = scope.vector(self.body)
        if len(result) != 1:
            raise RError(self.body.line, f"gives {len(result)} values for {searched}, not one")
        if result[0] is None or (isinstance(result[0], float) and not math.isfinite(result[0])):
            raise RError(self.body.line, f"gives no finite value for {searched}")
        return result[0]


@dataclass(frozen=True)
class Condition:
    """Says whether a parameter is active, from the searched values of others."""

    node: Node
    names: tuple[str, ...]

    @classmethod
    def parse(cls, text: str) -> "Condition":
        node = _parse(text)
        if node.calls("quote", "expression") and len(node.arguments) == 1:
            node = node.arguments[0]
        _checked_calls(node)
        return cls(node, tuple(dict.fromkeys(variable.name for variable in node.variables())))

    @property
    def length(self) -> int:
        return self.node.end - self.node.start

    def check(self, searched: Mapping[str, object], budget: Budget) -> bool:
        """A name without a value is NA, as an inactive parameter is in R."""
        variables = {
            name: _vector(searched.get(name))
            for name in self.names
            if name in searched or name not in CONSTANTS
        }
        result = Scope(variables, budget).vector(self.node)
        if len(result) != 1 or isinstance(result[0], str):
            raise RError(self.node.line, "must give a single TRUE or FALSE")
        return result[0] == 1

    def holds(self, searched: Mapping[str, object]) -> bool:
        try:
            return self.check(searched, Budget(STEPS_FOR_ONE_CALL))
        except RError:  # a combination that reading the space did not try
            return False


def _parse(text: str) -> Node:
    if len(text) > MAX_CHARACTERS:
        raise RError(1, f"is longer than {MAX_CHARACTERS:,} characters")
    return parse_expression(text)


def _calls(node: Node) -> Iterator[Node]:
    if node.form is Form.CALL:
        yield node
    for argument in node.arguments:
        yield from _calls(argument)


def _checked_calls(node: Node) -> list[Node]:
    calls = list(_calls(node))
    for call in calls:
        if call.name == "<-":
            raise RError(call.line, "assignments are not supported here; to compare, write ==")
        if call.name not in FUNCTIONS and call.name not in SYNTAX:
            raise unsupported(call, list(FUNCTIONS))
    return calls


def _vector(value: Any) -> Vector:
    items = value if isinstance(value, list) else [value]
    if not all(isinstance(item, Real | str | None) for item in items):
        raise RError(1, "cannot use a nested value")
    return tuple(float(item) if is_number(item) else item for item in items)

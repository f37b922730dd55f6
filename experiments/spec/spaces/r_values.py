"""Works out what an R tree stands for. No R runs: only the listed functions have a meaning."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches

from experiments.spec.spaces.r_functions import FUNCTIONS, Vector, combine, truth
from experiments.spec.spaces.r_syntax import Form, Node
from experiments.spec.spaces.r_tokens import RError

CONSTANTS: dict[str, Vector] = {
    "TRUE": (True,),
    "FALSE": (False,),
    "T": (True,),
    "F": (False,),
    "NA": (None,),
    "NULL": (),
    "Inf": (math.inf,),
    "pi": (math.pi,),
}
SYNTAX = frozenset({"(", "{", "if", "c", "return"})
_FROM_PYTHON = {"True": "TRUE", "False": "FALSE", "true": "TRUE", "false": "FALSE", "None": "NULL"}
_KEYWORDS = {"from": "from_", "length.out": "length_out", "length": "length_out"}


class Budget:
    """Bounds the work that a few lines of text can ask for."""

    def __init__(self, steps: int = 500_000) -> None:
        self.steps = steps

    def spend(self, steps: int, line: int) -> None:
        self.steps -= steps
        if self.steps < 0:
            raise RError(line, "this takes too much work to read; write the values out")


@dataclass(frozen=True)
class Scope:
    """A value is a vector (a tuple), a list, a function (its node), or what `forms` make."""

    variables: Mapping[str, object]
    budget: Budget
    forms: Mapping[str, Callable[[Node, "Scope"], object]] = field(default_factory=dict)

    def value(self, node: Node) -> object:
        if node.form is Form.CONSTANT:
            return (node.constant,)
        if node.form is Form.NAME:
            return self._variable(node)
        if node.name in self.forms:
            result = self.forms[node.name](node, self)
        elif node.name in SYNTAX:
            result = self._syntax(node)
        else:
            result = self._apply(node)
        self.budget.spend(len(result) + 1 if isinstance(result, tuple | list) else 1, node.line)
        return result

    def vector(self, node: Node) -> Vector:
        value = self.value(node)
        if not isinstance(value, tuple):
            raise RError(node.line, "a number, a text, TRUE or FALSE is needed here")
        self.budget.spend(len(value), node.line)
        return value

    def _variable(self, node: Node) -> object:
        for known in (self.variables, CONSTANTS):
            if node.name in known:
                return known[node.name]
        if node.name in FUNCTIONS:
            return node
        if node.name in _FROM_PYTHON:
            raise RError(node.line, f"R has no {node.name}; write {_FROM_PYTHON[node.name]}")
        raise RError(node.line, f"{node.name[:40]} is not defined; put it in quotes if it is text")

    def _syntax(self, node: Node) -> object:
        if node.name == "c":
            return self._concatenate(node)
        if node.name == "if":
            test = self.vector(node.arguments[0]) if len(node.arguments) > 1 else ()
            if len(test) != 1 or isinstance(test[0], str) or truth(test[0]) is None:
                raise RError(node.line, "the condition of an if must be TRUE or FALSE")
            branches = node.arguments[1 if test[0] else 2 :]
            return self.value(branches[0]) if branches else ()
        if len(node.arguments) != 1:
            raise RError(node.line, "only a single expression is supported here")
        return self.value(node.arguments[0])

    def _concatenate(self, node: Node) -> object:
        parts = [self.value(argument) for argument in node.arguments]
        sizes = (len(part) for part in parts if isinstance(part, tuple | list))
        self.budget.spend(sum(sizes), node.line)
        vectors = [part for part in parts if isinstance(part, tuple)]
        if len(vectors) == len(parts):
            return combine(item for vector in vectors for item in vector)
        return [item for part in parts for item in elements(part)]

    def _apply(self, node: Node) -> Vector:
        if node.name not in FUNCTIONS:
            raise unsupported(node, [*FUNCTIONS, *self.forms])
        positional, named = [], {}
        for label, argument in zip(node.labels, node.arguments, strict=True):
            if label:
                named[_KEYWORDS.get(label, label)] = self.vector(argument)
            else:
                positional.append(self.vector(argument))
        # Short arguments are recycled to the longest.
        self.budget.spend(len(positional) * max(map(len, positional), default=0) // 2, node.line)
        try:
            return FUNCTIONS[node.name](*positional, **named)
        except TypeError:
            raise RError(node.line, f"{_shown(node)} does not take these arguments") from None
        except (ValueError, ArithmeticError) as error:
            raise RError(node.line, f"{_shown(node)} {str(error)[:200]}") from None


def elements(value: object) -> list[object]:
    """As R's as.list."""
    if isinstance(value, tuple):
        return [(item,) for item in value]
    return value if isinstance(value, list) else [value]


def unsupported(call: Node, known: list[str]) -> RError:
    nearest = get_close_matches(call.name[:40], known, n=1, cutoff=0.85)
    advice = f"did you mean {nearest[0]}()?" if nearest else "R is read here, not run"
    return RError(call.line, f"{_shown(call)} is not supported; {advice}")


def _shown(call: Node) -> str:
    return f"{call.name[:40]}()" if call.name[:1].isalpha() else f"'{call.name[:40]}'"


def whole_as_int(item: object) -> object:
    """R has no separate 32 and 32.0, and CANDLE's models are sent the first."""
    if isinstance(item, float) and item.is_integer() and abs(item) <= 2**53:
        return int(item)
    return item

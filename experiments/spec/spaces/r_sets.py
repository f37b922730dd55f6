"""Reads an mlrMBO parameter set (ParamHelpers' makeParamSet) into the mapping form."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from typing import Any

from experiments.spec.spaces.definitions import MAX_COORDINATES, Entry
from experiments.spec.spaces.formulas import MAX_CHARACTERS
from experiments.spec.spaces.r_functions import Scalar
from experiments.spec.spaces.r_syntax import MAX_DEPTH, Form, Node, parse_program
from experiments.spec.spaces.r_tokens import RError
from experiments.spec.spaces.r_values import Budget, Scope, elements, whole_as_int

# Each constructor's type, and its arguments in the order that gives positional ones their meaning.
_CONSTRUCTORS = {
    "makeNumericParam": ("float", "id lower upper allow.inf default trafo"),
    "makeIntegerParam": ("int", "id lower upper default trafo"),
    "makeDiscreteParam": ("categorical", "id values trafo default"),
    "makeLogicalParam": ("categorical", "id default"),
    "makeNumericVectorParam": ("float", "id len lower upper cnames allow.inf default trafo"),
    "makeIntegerVectorParam": ("int", "id len lower upper cnames default trafo"),
    "makeDiscreteVectorParam": ("categorical", "id len values default"),
    "makeLogicalVectorParam": ("categorical", "id len cnames default"),
}
_LAST_ARGUMENTS = ["requires", "tunable", "special.vals"]
_RENAMED = {"len": "len", "lower": "low", "upper": "high"}
_WITHOUT_EFFECT = ["library", "require", "print", "cat", "message", "set.seed"]
_WITHOUT_EFFECT += ["suppressMessages", "suppressPackageStartupMessages", "suppressWarnings"]


@dataclass(frozen=True)
class _Declaration:
    name: str
    line: int
    definition: dict[str, Any]
    formulas: dict[str, Node]


@dataclass(frozen=True)
class _Set:
    declarations: list[_Declaration]


def read_r_set(source: str) -> list[Entry]:
    """The set named `param.set`, which is the one CANDLE uses, or else the file's last."""
    variables: dict[str, object] = {}
    scope = Scope(
        variables,
        Budget(),
        dict.fromkeys(_CONSTRUCTORS, _declare)
        | dict.fromkeys(["function", "quote", "expression"], _unread)
        | {"makeParamSet": _gather, "list": _list},
    )
    last = None
    for statement in parse_program(source):
        if statement.calls(*_WITHOUT_EFFECT):
            continue
        if statement.calls("<-", "->") and len(statement.arguments) == 2:
            target, expression = statement.arguments[:: 1 if statement.name == "<-" else -1]
            if target.form is not Form.NAME:
                raise RError(target.line, "only a plain name can be assigned to")
            value = variables[target.name] = scope.value(expression)
        else:
            value = scope.value(statement)
        last = _as_set(value) or last
    chosen = _as_set(variables.get("param.set")) or last
    if chosen is None:
        raise RError(1, "no parameter set was found; write param.set <- makeParamSet(...)")
    # R looks a formula's variables up when it is used, and finds the parameters' names first.
    names = {declaration.name for declaration in chosen.declarations}
    entries = []
    for declared in chosen.declarations:
        texts = {k: _text(node, source, scope, names) for k, node in declared.formulas.items()}
        entries.append(Entry(declared.name, f"line {declared.line}", declared.definition | texts))
    return entries


def _as_set(value: object) -> _Set | None:
    """c() of several sets is a set too."""
    parts = value if isinstance(value, list) else [value]
    sets = [part for part in parts if isinstance(part, _Set)]
    if (
        not sets
        or len(sets) < len(parts)
        or sum(len(part.declarations) for part in sets) > MAX_COORDINATES
    ):
        return None
    return _Set([declaration for part in sets for declaration in part.declarations])


def _unread(node: Node, scope: Scope) -> Node:
    return node


def _list(node: Node, scope: Scope) -> list[object]:
    return [scope.value(argument) for argument in node.arguments]


def _gather(node: Node, scope: Scope) -> _Set:
    declarations: dict[str, _Declaration] = {}
    for label, argument in zip(node.labels, node.arguments, strict=True):
        if label in ("forbidden", "keys"):
            raise RError(argument.line, f"{label} is not supported; use requires, or remove it")
        for item in elements(scope.value(argument)):
            if not isinstance(item, _Declaration):
                raise RError(argument.line, "makeParamSet takes calls such as makeIntegerParam()")
            if first := declarations.get(item.name):
                raise RError(item.line, f'"{item.name}" is already defined on line {first.line}')
            declarations[item.name] = item
    scope.budget.spend(len(declarations), node.line)
    return _Set(list(declarations.values()))


def _declare(node: Node, scope: Scope) -> _Declaration:
    kind, signature = _CONSTRUCTORS[node.name]
    formals = signature.split() + _LAST_ARGUMENTS
    given = _match_arguments(node, formals)
    for needed in ("id", "len", "lower", "upper", "values"):
        if needed in formals and needed not in given:
            raise RError(node.line, f"{node.name}() needs {needed}")
    values = {formal: scope.value(argument) for formal, argument in given.items()}
    plain = partial(_plain, budget=scope.budget, line=node.line)
    name = plain(values["id"])
    if not isinstance(name, str):
        raise RError(node.line, "the id must be a name in quotes")
    if values.get("special.vals"):
        raise RError(given["special.vals"].line, "special.vals is not supported; remove it")

    definition: dict[str, Any] = {"type": kind}
    definition |= {
        key: plain(values[formal]) for formal, key in _RENAMED.items() if formal in given
    }
    if "values" in given:
        definition["values"] = [plain(item) for item in elements(values["values"])]
        logical = any(isinstance(item, bool) for item in definition["values"])
        if logical and given["values"].calls("c") and not any(given["values"].labels):
            message = "R refuses TRUE and FALSE as discrete values; use makeLogicalParam()"
            raise RError(given["values"].line, message)
    elif kind == "categorical":
        definition["values"] = [True, False]
    formulas = {
        key: _formula(key, values[key], given[key].line)
        for key in ("trafo", "requires")
        if values.get(key, ()) != ()
    }
    return _Declaration(name, node.line, definition, formulas)


def _match_arguments(call: Node, formals: list[str]) -> dict[str, Node]:
    """As R does: by name, or an unambiguous start of one, and the rest by position."""
    given: dict[str, Node] = {}
    positional = []
    for label, argument in zip(call.labels, call.arguments, strict=True):
        if not label:
            positional.append(argument)
            continue
        matches = [formal for formal in formals if formal.startswith(label)]
        if len(matches) != 1:
            takes = ", ".join(formals)
            raise RError(argument.line, f"{call.name}() has no {label[:40]}; it takes {takes}")
        if matches[0] in given:
            raise RError(argument.line, f"{matches[0]} is given twice")
        given[matches[0]] = argument
    free = [formal for formal in formals if formal not in given]
    if len(positional) > len(free):
        raise RError(call.line, f"{call.name}() has too many arguments")
    given |= dict(zip(free, positional, strict=False))
    for argument in given.values():
        if argument.calls(*_CONSTRUCTORS):
            raise RError(call.line, f"{call.name}() is not closed before the next parameter")
    return given


def _plain(value: object, *, budget: Budget, line: int, depth: int = 0) -> Any:
    if not isinstance(value, tuple | list) or depth > MAX_DEPTH:
        raise RError(line, "a value must be made of numbers, texts, TRUE and FALSE")
    budget.spend(1 + len(value), line)
    if isinstance(value, list):
        return [_plain(item, budget=budget, line=line, depth=depth + 1) for item in value]
    items = [whole_as_int(item) for item in value]
    return items[0] if len(items) == 1 else items or None


def _formula(key: str, node: object, line: int) -> Node:
    if not isinstance(node, Node) or node.calls("quote", "expression") != (key == "requires"):
        example = "function(x) 2^x" if key == "trafo" else 'quote(optimizer == "sgd")'
        raise RError(line, f"write {key} as in {key} = {example}")
    return node.arguments[0] if key == "requires" and len(node.arguments) == 1 else node


def _text(node: Node, source: str, scope: Scope, parameters: Collection[str]) -> str:
    """The formula as it was written, with the file's variables replaced by their values."""
    bound = (
        [formal.name for formal in node.arguments[:-1]] if node.calls("function") else parameters
    )
    scope.budget.spend(node.end - node.start, node.line)
    text, position = "", node.start
    for variable in node.variables():
        value = scope.variables.get(variable.name)
        if isinstance(value, tuple) and variable.name not in bound and len(text) < MAX_CHARACTERS:
            text += f"{source[position : variable.start]}c({', '.join(map(_literal, value))})"
            position = variable.end
    return text + source[position : node.end]


def _literal(item: Scalar) -> str:
    if item is None or isinstance(item, bool):
        return "NA" if item is None else str(item).upper()
    return json.dumps(whole_as_int(item), ensure_ascii=False)[:MAX_CHARACTERS]

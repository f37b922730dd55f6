"""A checked space as objects: its parameters, each after those that it depends on."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Any

from clusters.text import nearest, shown
from experiments.spec.errors import Problem, SpecError
from experiments.spec.limits import MAX_NAME
from experiments.spec.spaces.axes import Axis, Level, build_axes
from experiments.spec.spaces.definitions import (
    MAX_COORDINATES,
    DefinitionError,
    read_definition,
)
from experiments.spec.spaces.formulas import Condition, Trafo
from experiments.spec.spaces.r_tokens import RError
from experiments.spec.spaces.r_values import CONSTANTS, Budget

FIELD = "search.space"


@dataclass(frozen=True)
class Parameter:
    name: str
    axes: Sequence[Axis]
    is_vector: bool
    condition: Condition | None

    @property
    def size(self) -> int | None:
        sizes = [axis.size or 0 for axis in self.axes]
        return math.prod(sizes) or None

    @property
    def parents(self) -> tuple[str, ...]:
        return self.condition.names if self.condition else ()

    def is_active(self, searched: Mapping[str, object]) -> bool:
        return self.condition is None or self.condition.holds(searched)

    def at(self, positions: Sequence[float]) -> Level:
        if not self.is_vector:
            return self.axes[0].at(positions[0])
        levels = [axis.at(position) for axis, position in zip(self.axes, positions, strict=True)]
        return [searched for searched, _ in levels], [value for _, value in levels]

    def searched_at(self, positions: Sequence[float]) -> Any:
        items = [axis.searched_at(at) for axis, at in zip(self.axes, positions, strict=True)]
        return items if self.is_vector else items[0]

    def searched_for(self, value: object) -> Any:
        """Undoes the trafo."""
        if not self.is_vector:
            return self.axes[0].searched_for(value)
        items = value if isinstance(value, list | tuple) else []
        return [axis.searched_for(item) for axis, item in zip(self.axes, items, strict=False)]

    def locate(self, value: object) -> list[float] | None:
        items = value if self.is_vector else [value]
        if not isinstance(items, list | tuple) or len(items) != len(self.axes):
            return None
        found = [axis.locate(item) for axis, item in zip(self.axes, items, strict=True)]
        positions = [position for position in found if position is not None]
        return positions if len(positions) == len(found) else None

    def levels(self) -> Iterator[Level]:
        return self._vectors([], []) if self.is_vector else self.axes[0].levels()

    def _vectors(self, searched: list[Any], values: list[Any]) -> Iterator[Level]:
        """Unlike itertools.product, this never holds a whole axis in memory."""
        if len(values) == len(self.axes):
            yield searched, values
            return
        for item, value in self.axes[len(values)].levels():
            yield from self._vectors([*searched, item], [*values, value])


@dataclass(frozen=True)
class Space:
    definitions: dict[str, dict[str, Any]]  # the mapping form, in the order it was written
    parameters: list[Parameter]


def build_space(value: object) -> Space:
    if not isinstance(value, Mapping) or not value:
        example = "layers: {type: int, low: 1, high: 8}"
        raise SpecError.at(FIELD, f"must name at least one parameter, as in {example}")
    definitions, parameters, problems = {}, {}, []
    budget, coordinates = Budget(), 0
    for name, given in value.items():
        if not (
            isinstance(name, str)
            and 0 < len(name.strip()) == len(name) <= MAX_NAME
            and name.isprintable()
        ):
            raise SpecError.at(FIELD, f"{shown(name)} cannot be the name of a parameter")
        try:
            definitions[name] = read_definition(given)
            parameters[name] = _parameter(name, definitions[name], budget)
        except DefinitionError as error:
            problems.append(Problem(f"{FIELD}.{name}.{error.key}".rstrip("."), str(error)))
        coordinates += definitions.get(name, {}).get("len", 1)
        if coordinates > MAX_COORDINATES:
            raise SpecError.at(FIELD, f"has more than {MAX_COORDINATES} values to choose")
    problems = problems or list(_condition_problems(parameters, budget))
    if problems:
        raise SpecError(problems)
    return Space(definitions, _parents_first(parameters))


def _parameter(name: str, definition: Mapping[str, Any], budget: Budget) -> Parameter:
    is_vector, trafo, requires = "len" in definition, *map(definition.get, ("trafo", "requires"))
    try:
        parsed = None if trafo is None else Trafo.parse(trafo, for_vector=is_vector)
        axes = build_axes(definition, parsed, budget)
    except RError as error:
        raise DefinitionError("trafo", str(error)) from None
    try:
        condition = None if requires is None else Condition.parse(requires)
    except RError as error:
        raise DefinitionError("requires", str(error)) from None
    return Parameter(name, axes, is_vector, condition)


def _condition_problems(parameters: Mapping[str, Parameter], budget: Budget) -> Iterator[Problem]:
    for parameter in parameters.values():
        if parameter.condition is None:
            continue
        field = f"{FIELD}.{parameter.name}.requires"
        unknown = [n for n in parameter.parents if n not in parameters and n not in CONSTANTS]
        if unknown:
            close = nearest(unknown[0], parameters)
            advice = f"did you mean {close}?" if close else "put text in quotes"
            yield Problem(field, f"{unknown[0]} is not a parameter; {advice}")
            continue
        parents = [parameters[name] for name in parameter.parents if name in parameters]
        try:
            for position in (0.0, 0.5, 1.0):
                searched = {p.name: p.searched_at([position] * len(p.axes)) for p in parents}
                parameter.condition.check(searched, budget)
        except RError as error:
            yield Problem(field, str(error))


def _parents_first(parameters: Mapping[str, Parameter]) -> list[Parameter]:
    graph = {p.name: [n for n in p.parents if n in parameters] for p in parameters.values()}
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        circle = error.args[1]
        message = f"the conditions go round in a circle: {' -> '.join(circle)}"
        raise SpecError.at(f"{FIELD}.{circle[0]}.requires", message) from None
    placed: dict[str, Parameter] = {}

    def place(name: str) -> None:
        for parent in graph[name]:
            if parent not in placed:
                place(parent)
        placed.setdefault(name, parameters[name])

    # Each right after its parents, so that counting need not remember many of them at once.
    for name in sorted(graph, key=lambda name: not graph[name]):
        place(name)
    return list(placed.values())

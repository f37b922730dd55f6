"""The parameter that repeats set. It may lie inside another, as in `trainer: {seed: 1}`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from experiments.spec import seeds
from experiments.spec.values import Params

Path = tuple[str, ...]


@dataclass(frozen=True)
class SeedParameter:
    path: Path

    @classmethod
    def choose(
        cls, known: Iterable[str], fixed: Params, own: Params, command: str, default: str
    ) -> Self:
        """`fixed` are the experiment's parameters, and `own` those of one of its runs."""
        nested = {".".join(it): it for it in _paths(fixed | own) if len(it) > 1}
        name = seeds.choose([*known, *nested], [*fixed, *nested], command, default)
        return cls((name,) if name in fixed | own else nested.get(name, (name,)))

    @property
    def name(self) -> str:
        """Of the parameter that is the seed, or holds it."""
        return self.path[0]

    @property
    def is_nested(self) -> bool:
        return len(self.path) > 1

    def value(self, params: Params) -> object:
        found: Any = params
        for key in self.path:
            found = found.get(key) if isinstance(found, dict) else None
        return found

    def given(self, params: Params, seed: int) -> Params:
        """Only the parameter `name`, with this seed."""
        return {self.name: _replaced(params, self.path, seed)[self.name]}

    def without(self, params: Params) -> Params:
        """A nested one stays as null, which still shows where it goes."""
        if self.is_nested and self.name in params:
            return _replaced(params, self.path, None)
        return {name: value for name, value in params.items() if name != self.name}


def _paths(params: Mapping[str, Any], above: Path = ()) -> Iterator[Path]:
    for key, value in params.items():
        yield from _paths(value, (*above, key)) if isinstance(value, dict) else [(*above, key)]


def _replaced(params: Params, path: Sequence[str], value: object) -> Params:
    key, *rest = path
    return params | {key: _replaced(params[key], rest, value) if rest else value}

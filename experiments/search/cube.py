"""A space as the unit cube: one column for each value that can vary."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from experiments.spec.spaces.axes import Axis, Interval
from experiments.spec.spaces.counting import count_points
from experiments.spec.spaces.definitions import identity
from experiments.spec.spaces.parameters import Parameter, build_space
from experiments.spec.spaces.r_tokens import RError

Array = NDArray[np.float64]
Params = dict[str, Any]

# Whole numbers with more levels than this are modelled as continuous.
_FINE = 1000


class UnitCube:
    """A row holds positions from 0 to 1, and NaN in the columns of inactive parameters."""

    def __init__(self, space: Mapping[str, Any]) -> None:
        built = build_space(space)
        self.parameters = built.parameters
        self.axes: list[Axis] = []
        self._names = list(built.definitions)
        self._columns: dict[str, slice] = {}
        for parameter in self.parameters:
            if parameter.size != 1:
                start = len(self.axes)
                self.axes += parameter.axes
                self._columns[parameter.name] = slice(start, len(self.axes))
        # A restart file may leave out a parameter that has only one value.
        self._fixed = {p.name: next(p.levels())[1] for p in self.parameters if p.size == 1}
        self._parents = {name for parameter in self.parameters for name in parameter.parents}
        self._conditional = [p for p in self.parameters if p.condition or p.name in self._parents]
        self.width = len(self.axes)
        self.ordered = np.array([axis.ordered or axis.size == 2 for axis in self.axes], dtype=bool)
        self.levels = np.array([a.size if a.size and a.size <= _FINE else 0 for a in self.axes])

    @property
    def is_finite(self) -> bool:
        return count_points(self.parameters) is not None

    def decode(self, row: Array) -> Params | None:
        """What the model gets, or None in the rare spot where a trafo has no value."""
        positions = row.tolist()
        searched: Params = {}
        values = {}
        for parameter in self.parameters:
            if parameter.is_active(searched):
                try:
                    level = parameter.at(self._part(parameter, positions))
                except RError:
                    return None
                searched[parameter.name], values[parameter.name] = level
        return self._in_order(values)

    def encode(self, params: Mapping[str, Any]) -> Array | None:
        """None for a point that has no place here: an unknown category, or a missing value."""
        row = np.full(self.width, np.nan)
        inactive = self._inactive(params)
        for parameter in self.parameters:
            if parameter.name in self._columns and parameter.name not in inactive:
                positions = parameter.locate(params.get(parameter.name))
                if positions is None:
                    return None
                row[self._columns[parameter.name]] = positions
        return row

    def encode_all(self, points: Iterable[Params]) -> Array:
        rows = [row for row in map(self.encode, points) if row is not None]
        return np.array(rows).reshape(len(rows), self.width)

    def key(self, params: Mapping[str, Any]) -> Hashable:
        """Equal for two runs of one point, whatever else their parameters hold."""
        inactive = self._inactive(params)
        return tuple(
            None if name in inactive else identity(params.get(name, self._fixed.get(name)))
            for name in self._names
        )

    def own(self, params: Mapping[str, Any]) -> Params:
        """Only the parameters that the space gives this point."""
        inactive = self._inactive(params)
        return self._in_order(
            {k: v for k, v in {**self._fixed, **params}.items() if k not in inactive}
        )

    def snap(self, rows: Array) -> Array:
        """Each row moved to the position of the point that it stands for."""
        rows = np.clip(rows, 0, 1)
        for column in np.flatnonzero(self.levels):
            rows[:, column] = self._centres(int(column), rows[:, column])
        return rows

    def mask(self, rows: Array) -> Array:
        """The rows with NaN for what is inactive in each."""
        if not self._conditional:
            return rows
        masked = rows.copy()
        verdicts: dict[Hashable, bool] = {}
        for row, positions in zip(masked, rows.tolist(), strict=True):
            searched: Params = {}
            for parameter in self._conditional:
                case = (parameter.name, *(identity(searched.get(n)) for n in parameter.parents))
                if case not in verdicts:
                    verdicts[case] = parameter.is_active(searched)
                if not verdicts[case]:
                    row[self._columns.get(parameter.name, slice(0))] = np.nan
                elif parameter.name in self._parents:
                    searched[parameter.name] = parameter.searched_at(
                        self._part(parameter, positions)
                    )
        return masked

    def points(self) -> Iterator[Params]:
        """Every point of a finite space, lazily, with the last parameter changing fastest."""
        return self._complete(0, {}, {})

    def _complete(self, done: int, searched: Params, values: Params) -> Iterator[Params]:
        while done < len(self.parameters) and not self.parameters[done].is_active(searched):
            done += 1
        if done == len(self.parameters):
            yield self._in_order(values)
            return
        name = self.parameters[done].name
        for item, value in self.parameters[done].levels():
            yield from self._complete(done + 1, searched | {name: item}, values | {name: value})

    def _centres(self, column: int, positions: Array) -> Array:
        axis, count = self.axes[column], self.levels[column]
        if isinstance(axis, Interval) and axis.log:
            return np.array([axis.position(axis.searched_at(at)) for at in positions.tolist()])
        centres: Array = (np.minimum(np.floor(positions * count), count - 1) + 0.5) / count
        return centres

    def _inactive(self, params: Mapping[str, Any]) -> set[str]:
        searched: Params = {}
        inactive = set()
        for parameter in self._conditional:
            if not parameter.is_active(searched):
                inactive.add(parameter.name)
            elif parameter.name in self._parents:
                value = params.get(parameter.name, self._fixed.get(parameter.name))
                searched[parameter.name] = parameter.searched_for(value)
        return inactive

    def _part(self, parameter: Parameter, positions: Sequence[float]) -> Sequence[float]:
        columns = self._columns.get(parameter.name)
        return positions[columns] if columns else [0.5] * len(parameter.axes)

    def _in_order(self, values: Params) -> Params:
        return {
            name: deepcopy(values[name]) if isinstance(values[name], list | dict) else values[name]
            for name in self._names
            if name in values
        }

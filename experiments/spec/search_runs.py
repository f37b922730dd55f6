"""The runs of a search: one or more for each point, and at the end those that confirm the best."""

import math
from collections.abc import Collection, Iterable
from itertools import count, islice

from experiments.spec.groups import label_stem, with_seeds
from experiments.spec.model import Spec
from experiments.spec.plans import PlannedRun, default_label
from experiments.spec.values import Params


def budget(spec: Spec) -> int:
    """How many runs its search makes in all, or 0 without a search."""
    if spec.search is None:
        return 0
    return spec.search.budget * (spec.repeats or 1) + spec.search.confirmation_runs


def extension(spec: Spec, runs: int, *, has_confirmed: bool) -> int:
    """What `runs` more runs add to the budget: whole points, and then a new confirmation."""
    assert spec.search
    repeats = spec.repeats or 1
    return math.ceil(runs / repeats) * repeats + has_confirmed * spec.search.confirmation_runs


def points_left(spec: Spec, budget: int, made: int) -> int:
    assert spec.search
    return max(budget - spec.search.confirmation_runs - made, 0) // (spec.repeats or 1)


def count_points(labels: Iterable[str]) -> int:
    return len(set(map(label_stem, labels)))


def for_point(spec: Spec, number: int, point: Params) -> list[PlannedRun]:
    run = PlannedRun(default_label(number), spec.params | point)
    return with_seeds(spec, run, range(1, spec.repeats + 1)) if spec.repeats else [run]


def confirming(spec: Spec, run: PlannedRun, used: Collection[object]) -> list[PlannedRun]:
    """A leader again, with seeds that are not among `used`."""
    assert spec.search
    taken = set(map(str, used))
    fresh = (seed for seed in count(1) if str(seed) not in taken)
    return with_seeds(spec, run, islice(fresh, spec.search.confirm))


def is_confirming(spec: Spec, params: Params) -> bool:
    if not (spec.search and spec.search.confirm):
        return False
    parameter = spec.seed_parameter()
    seed = parameter.value(params)
    if spec.repeats:
        return isinstance(seed, int) and seed > spec.repeats
    return seed != parameter.value(spec.params)

"""Search spaces: the mapping form, mlrMBO's `.R` sets and CANDLE's GA JSON."""

from collections.abc import Mapping
from typing import Any

from experiments.spec.spaces.counting import count_points
from experiments.spec.spaces.files import read_space_file
from experiments.spec.spaces.parameters import build_space

__all__ = ["grid_size", "read_space", "read_space_file"]


def read_space(value: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """The mapping form, checked and normalised, as plain JSON."""
    return build_space(value).definitions


def grid_size(space: Mapping[str, Any]) -> int | None:
    """How many distinct points there are, or None if a parameter is continuous."""
    return count_points(build_space(space).parameters)

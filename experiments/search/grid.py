"""Every point, in order."""

from collections.abc import Iterator

from experiments.search.cube import Params
from experiments.search.study import Study
from experiments.spec.errors import SpecError


def propose(study: Study) -> Iterator[Params]:
    if not study.cube.is_finite:
        message = "a grid cannot cover a float range; give it a step, or list its values"
        raise SpecError.at("search.space", message)
    return study.unused_points()

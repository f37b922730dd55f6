"""Independent uniform draws. They also fill whatever part of a batch another method leaves."""

from collections.abc import Iterator

from experiments.search.cube import Params
from experiments.search.study import Study

_DRAWS = 256


def propose(study: Study) -> Iterator[Params]:
    is_finite = study.cube.is_finite
    # Once most draws are repeats, listing what is left is quicker, and it misses nothing.
    enough, patience = (_DRAWS // 4, 1) if is_finite else (1, 20)
    misses = 0
    while misses < patience:
        found = 0
        for params in study.new_points(study.rng.random((_DRAWS, study.cube.width))):
            found += 1
            yield params
        misses = 0 if found >= enough else misses + 1
    if is_finite:
        left = list(study.unused_points())
        yield from (left[index] for index in study.rng.permutation(len(left)))

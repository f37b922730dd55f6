"""Rebuilds an Optuna study from the history, and asks a sampler for points. Import it lazily."""

import logging
from collections.abc import Iterator

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution
from optuna.trial import TrialState

from experiments.search.cube import Array, Params
from experiments.search.study import Study

_NAME = "qboard-suggest"
_MISSES_IN_A_ROW = 20

# Optuna logs each new study. Its verbosity is global, so filter out only our studies.
logging.getLogger("optuna.storages._in_memory").addFilter(lambda r: _NAME not in r.getMessage())


def sample(
    study: Study, sampler: optuna.samplers.BaseSampler, known: Array, values: Array, busy: Array
) -> Iterator[Params]:
    """Samplers work on the cube's columns, so they need not know of trafos and conditions."""
    cube = study.cube
    sizes = [0 if cube.ordered[at] else axis.size or 0 for at, axis in enumerate(cube.axes)]
    columns: dict[str, BaseDistribution] = {
        str(at): CategoricalDistribution(range(size)) if size else FloatDistribution(0, 1)
        for at, size in enumerate(sizes)
    }
    rebuilt = optuna.create_study(study_name=_NAME, sampler=sampler)

    def tell(row: Array, value: float | None) -> None:
        filled = np.where(np.isnan(row), study.rng.random(len(row)), np.clip(row, 0, 1)).tolist()
        genes = [int(at * size) if size else at for at, size in zip(filled, sizes, strict=True)]
        trial = optuna.create_trial(
            state=TrialState.RUNNING if value is None else TrialState.COMPLETE,
            value=value,
            params=dict(zip(columns, genes, strict=True)),
            distributions=columns,
        )
        rebuilt.add_trial(trial)

    # Samplers ignore failed trials and would return to them, so a failure is the worst result.
    for row, value in zip(known, np.nan_to_num(values, nan=np.inf).tolist(), strict=True):
        tell(row, value)
    for row in busy:
        tell(row, None)
    misses = 0
    while misses < _MISSES_IN_A_ROW:
        asked = rebuilt.ask(columns).params
        positions = [
            (asked[str(at)] + 0.5) / n if n else asked[str(at)] for at, n in enumerate(sizes)
        ]
        misses += 1
        row = np.array(positions)
        if study.observations.is_among_failures(row):
            continue
        for params in study.new_points([row]):
            misses = 0
            yield params

"""Optuna's tree-structured Parzen estimator."""

from collections.abc import Iterator

from experiments.search.cube import Params
from experiments.search.study import Study

_REMEMBERED = 1000


def propose(study: Study) -> Iterator[Params]:
    from optuna.samplers import TPESampler

    from experiments.search.optuna_bridge import sample

    seed = int(study.rng.integers(2**32))
    sampler = TPESampler(seed=seed, n_startup_trials=0, multivariate=True, constant_liar=True)
    observations = study.observations.averaged().subsample(_REMEMBERED, study.rng)
    return sample(
        study, sampler, observations.rows, observations.values, study.unfinished()[-_REMEMBERED:]
    )

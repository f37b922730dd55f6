"""Optuna's NSGA-II as a (mu + lambda) strategy: the best runs so far are the parents."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from experiments.search.cube import Array, Params
from experiments.search.study import Study

_SMALLEST_POPULATION = 4


def propose(study: Study) -> Iterator[Params]:
    from optuna.samplers import NSGAIISampler
    from optuna.samplers.nsgaii import BaseCrossover

    from experiments.search.optuna_bridge import sample

    class ReplayedNSGAIISampler(NSGAIISampler):
        """NSGA-II finds parents by a mark on trials that it made itself.

        Trials from a history have none, so it would stay in its first, random, generation.
        """

        def get_trial_generation(self, study: Any, trial: Any) -> int:
            return 1

        def get_parent_population(self, study: Any, generation: int) -> list[Any]:
            return list(study.get_trials(deepcopy=False)[: len(parents)])

    class BlendCrossover(BaseCrossover):
        """BLX-0.5. Optuna's own is experimental, and warns each time that it is made."""

        @property
        def n_parents(self) -> int:
            return 2

        def crossover(
            self, parents_params: Array, rng: Any, study: Any, search_space_bounds: Array
        ) -> Array:
            first, second = parents_params
            child: Array = np.clip(
                first + rng.uniform(-0.5, 1.5, len(first)) * (second - first), 0, 1
            )
            return child

    observations = study.observations.averaged()
    population = max(study.design_size, _SMALLEST_POPULATION)
    parents = np.argsort(observations.values, kind="stable")[
        : min(population, observations.results)
    ]
    sampler = ReplayedNSGAIISampler(
        seed=int(study.rng.integers(2**32)),
        crossover=BlendCrossover(),
        mutation_prob=1 / (study.cube.width + 3),
    )
    return sample(
        study,
        sampler,
        observations.rows[parents],
        observations.values[parents],
        observations.rows[:0],
    )

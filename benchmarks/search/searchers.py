"""qboard's search and its peers, behind one interface. Each recommends in its own way."""

import math
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

Params = dict[str, Any]
Space = dict[str, Any]
Evaluate = Callable[[Params], float]
Searcher = Callable[[Space, Evaluate, int], Params]

EVALUATIONS, BATCH, DESIGN = 40, 5, 10


def qboard(method: str, space: Space, evaluate: Evaluate, seed: int) -> Params:
    from experiments.search import recommend, suggest

    history: list[tuple[Params, float]] = []
    while len(history) < EVALUATIONS:
        points = suggest(space, history, BATCH, seed, method, design_size=DESIGN)
        history += [(params, evaluate(params)) for params in points]
    return recommend(space, history)


def _worst_for_failures(evaluate: Evaluate) -> Evaluate:
    """The peers ignore failed trials and return to them, so tell them the worst score so far."""
    worst = 1.0

    def finite(params: Params) -> float:
        nonlocal worst
        value = evaluate(params)
        if not value < 1e30:  # their models overflow beyond this
            return worst
        worst = max(worst, value)
        return value

    return finite


def optuna(
    sampler_name: str, space: Space, evaluate: Evaluate, seed: int, **options: Any
) -> Params:
    import optuna
    from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

    def distribution(it: dict[str, Any]) -> Any:
        if it["type"] == "categorical":
            return CategoricalDistribution(it["values"])
        kind = IntDistribution if it["type"] == "int" else FloatDistribution
        return kind(it["low"], it["high"], log=it.get("log", False))

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    evaluate = _worst_for_failures(evaluate)
    distributions = {name: distribution(it) for name, it in space.items()}
    sampler = getattr(optuna.samplers, sampler_name)(seed=seed, **options)
    study = optuna.create_study(sampler=sampler)
    for _ in range(EVALUATIONS // BATCH):
        for trial in [study.ask(distributions) for _ in range(BATCH)]:
            study.tell(trial, evaluate(trial.params))
    return dict(study.best_params)


def smac(space: Space, evaluate: Evaluate, seed: int) -> Params:
    """With its setting for noise, under which it spends some evaluations on repeats."""
    from ConfigSpace import Categorical, ConfigurationSpace, Float, Integer
    from smac import HyperparameterOptimizationFacade, Scenario
    from smac.runhistory import TrialValue

    def parameter(name: str, it: dict[str, Any]) -> Any:
        if it["type"] == "categorical":
            return Categorical(name, it["values"])
        kind = Integer if it["type"] == "int" else Float
        return kind(name, (it["low"], it["high"]), log=it.get("log", False))

    def plain(configuration: Any) -> Params:
        return {k: v.item() if hasattr(v, "item") else v for k, v in configuration.items()}

    evaluate = _worst_for_failures(evaluate)
    configurations = ConfigurationSpace(seed=seed)
    configurations.add([parameter(name, it) for name, it in space.items()])
    with tempfile.TemporaryDirectory() as directory:
        scenario = Scenario(
            configurations, n_trials=EVALUATIONS, seed=seed, output_directory=Path(directory)
        )
        search = HyperparameterOptimizationFacade(
            scenario, lambda config, seed=0: math.nan, logging_level=False
        )
        for _ in range(EVALUATIONS // BATCH):
            for trial in [search.ask() for _ in range(BATCH)]:
                search.tell(trial, TrialValue(evaluate(plain(trial.config))), save=False)
        return plain(search.intensifier.get_incumbent())


PEERS: dict[str, Searcher] = {
    "optuna-gp": partial(optuna, "GPSampler", n_startup_trials=DESIGN),
    "optuna-tpe": partial(
        optuna, "TPESampler", n_startup_trials=DESIGN, multivariate=True, constant_liar=True
    ),
    "smac": smac,
    "random": partial(optuna, "RandomSampler"),
}

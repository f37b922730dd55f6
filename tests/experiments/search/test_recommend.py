import math

import numpy as np
import pytest

from experiments.search import recommend, suggest
from experiments.search.bayes.surrogate import Surrogate
from experiments.search.cube import UnitCube
from experiments.search.study import Study

LINE = {"x": {"type": "float", "low": 0, "high": 1}}
XS = np.linspace(0, 1, 41).tolist()


def noisy_bowl():
    """Least at 0.3, but the run at 0.65 was the luckiest."""
    noise = np.random.default_rng(0).normal(0, 0.05, len(XS))
    history = [({"x": x}, (x - 0.3) ** 2 + luck) for x, luck in zip(XS, noise, strict=True)]
    history[26] = history[26][0], min(value for _, value in history) - 0.01
    return history


@pytest.mark.parametrize("diverged", [None, 2.3, 1e9, 1e200, math.nan, math.inf, -math.inf])
def test_the_luckiest_run_is_passed_over_beside_any_kind_of_diverged_run(diverged):
    history = noisy_bowl()
    history[32:] = [(params, diverged) for params, _ in history[32:]]
    assert 0.1 < recommend(LINE, iter(history))["x"] < 0.45


@pytest.mark.parametrize("count", [1, 3, 10, 25])
@pytest.mark.parametrize("function", [lambda x: (x - 0.3) ** 2, lambda x: abs(x - 0.6), math.exp])
def test_without_noise_the_lowest_result_is_recommended(count, function):
    history = [(point, function(point["x"])) for point in suggest(LINE, [], count, 0)]
    assert recommend(LINE, history) == min(history, key=lambda run: run[1])[0]


def test_repeats_count_by_their_mean_and_their_seed_is_no_part_of_the_answer():
    results = {0.1: [0.29, 0.3, 0.31], 0.5: [0.2, 0.5, 0.47], 0.9: [0.1, math.nan, math.nan]}
    history = [
        ({"x": x, "seed": seed}, value)
        for x, values in results.items()
        for seed, value in enumerate(values)
    ]
    assert recommend(LINE, history) == {"x": 0.1}


def test_a_point_beyond_the_bounds_is_not_recommended():
    assert recommend(LINE, [({"x": 1.1}, 0.0), ({"x": 0.9}, 1.0)]) == {"x": 0.9}


@pytest.mark.parametrize("space", [LINE, {"x": [0]}])
def test_equal_results_give_the_first_point(space):
    assert recommend(space, [({"x": x}, 1.0) for x in XS]) == {"x": 0}


@pytest.mark.parametrize("history", [[], [({"x": 0.5}, None), ({"x": 0.2}, math.nan)]])
def test_nothing_is_recommended_without_a_result(history):
    with pytest.raises(ValueError, match="No run in the history has a finite result"):
        recommend(LINE, history)


@pytest.mark.parametrize("method", ["bayes", "tpe", "genetic"])
def test_repeats_do_not_count_towards_the_design(method):
    design = suggest(LINE, [], 10, 0, method)
    history = [(point, point["x"] + seed) for point in design[:5] for seed in range(3)]
    assert suggest(LINE, history, 5, 0, method) == design[5:]


def test_a_noisy_batch_spreads_and_keeps_off_a_plateau():
    history = [(params, 2.3 if params["x"] > 0.7 else value) for params, value in noisy_bowl()]
    batch = sorted(point["x"] for point in suggest(LINE, history, 5, 0))
    assert batch[-1] < 0.7
    assert batch[-1] - batch[0] > 0.1


def test_under_noise_every_fifth_point_is_where_the_best_result_is_expected():
    """So that there is a run there to recommend, also if points are asked for one at a time."""
    space, rng = dict.fromkeys("xyz", LINE["x"]), np.random.default_rng(0)
    rows, exploited = rng.random((31, 3)), []
    values = ((rows - 0.4) ** 2).sum(axis=1) + rng.normal(0, 0.06, len(rows))
    runs = [(dict(zip(space, row, strict=True)), it) for row, it in zip(rows, values, strict=True)]
    for count in (29, 30, 31):
        study = Study(UnitCube(space), runs[:count], 0, 0, 0)
        surrogate = Surrogate(study.cube, study.observations)
        assert surrogate.is_noisy
        proposed = study.cube.encode_all(suggest(space, runs[:count], 1, 0))
        others = surrogate.expected(rng.random((20_000, 3)))
        exploited.append(surrogate.expected(proposed)[0] <= others.min())
    assert exploited == [False, True, False]

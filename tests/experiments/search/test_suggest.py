import json
import math
import statistics
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from experiments.search import METHODS, suggest
from experiments.spec.errors import SpecError
from experiments.spec.spaces import grid_size

# A ResourceWarning comes whenever garbage is collected, and may be about any earlier test's.
pytestmark = pytest.mark.filterwarnings("error", "default::ResourceWarning")

LEARNERS = ["bayes", "tpe", "genetic"]
every_method = pytest.mark.parametrize("method", METHODS)
every_learner = pytest.mark.parametrize("method", LEARNERS)

UNIT = {"type": "float", "low": 0, "high": 1}
SQUARE = {"x": UNIT, "y": UNIT}
TUTORIAL = {
    "batch_size": [32, 64, 128, 256, 512],
    "activation": ["relu", "sigmoid", "tanh"],
    "optimizer": ["adam", "sgd", "rmsprop"],
    "epochs": {"type": "int", "low": 20, "high": 20},
}
BRANCHING = {
    "nesterov": {"type": "categorical", "values": [True, False], "requires": "momentum > 0"},
    "optimizer": ["sgd", "adam"],
    "momentum": {
        "type": "float",
        "low": 0,
        "high": 0.2,
        "step": 0.1,
        "requires": "optimizer == 'sgd'",
    },
    "units": {"type": "int", "len": 2, "low": 4, "high": [5, 6], "trafo": "function(x) 2^x"},
}


def search(space, function, batches, method="bayes", seed=0, **options):
    history = []
    for count in batches:
        points = suggest(space, history, count, seed, method, **options)
        history += [(point, function(point)) for point in points]
    return history


def distinct(history):
    return {json.dumps(point, sort_keys=True) for point, _ in history}


def arbitrary(point):
    return sum(json.dumps(point).encode()) % 17


def bowl(point):
    return (point["x"] - 0.2) ** 2 + (point["y"] - 0.7) ** 2


@every_method
def test_the_tutorial_makes_25_different_runs(method):
    history = search(TUTORIAL, arbitrary, [10, 5, 5, 5], method)
    assert len(history) == len(distinct(history)) == 25
    assert {point["epochs"] for point, _ in history} == {20}


@every_method
@pytest.mark.parametrize("space", [TUTORIAL, BRANCHING, {"only": [None]}])
def test_a_finite_space_is_used_up_exactly(method, space):
    history = search(space, arbitrary, [10, 20, 20], method)
    assert len(history) == len(distinct(history)) == grid_size(space)
    assert suggest(space, history, 5, 0, method) == []


@every_method
def test_the_model_gets_transformed_values_and_no_inactive_parameter(method):
    for point, _ in search(BRANCHING, arbitrary, [10, 10], method):
        assert ("momentum" in point) == (point["optimizer"] == "sgd")
        assert ("nesterov" in point) == (point.get("momentum", 0) > 0)
        assert json.dumps(point["units"]) in {f"[{a}, {b}]" for a in (16, 32) for b in (16, 32, 64)}


@pytest.mark.parametrize("method", [*LEARNERS, "random"])
def test_values_are_plain_within_bounds_and_not_rounded(method):
    space = {
        "tiny": {"type": "float", "low": 1e-12, "high": 1e-9, "log": True},
        "count": {"type": "int", "low": 1, "high": 10**6, "log": True},
        "width": {"type": "float", "low": 3, "high": 8, "trafo": "function(x) round(2^x)"},
    }
    history = search(space, lambda p: -p["tiny"] * p["count"], [10, 5, 5], method)
    for point, _ in history:
        assert [type(value) for value in point.values()] == [float, int, int]
        assert 1e-12 <= point["tiny"] <= 1e-9
        assert 1 <= point["count"] <= 10**6
        assert 8 <= point["width"] <= 256
    assert len({point["tiny"] for point, _ in history[:10]}) == 10


@every_method
def test_a_point_is_not_repeated_however_the_history_spells_it(method):
    space = {"a": [1, 2, 3], "b": {"type": "int", "low": 1, "high": 1, "requires": "a == 3"}}
    history = [({"a": 1.0, "id": "x", "b": 7}, None), ({"a": np.int64(3)}, math.nan)]
    assert suggest(space, history, 3, 0, method, design_size=0) == [{"a": 2}]


@every_learner
@pytest.mark.parametrize(
    "values",
    [
        [None],
        [math.nan],
        [1.0],
        [0.0, 5e-324],
        [1e299, -1e299, 1],
        [math.inf, -math.inf, None, 1, 2],
    ],
)
def test_any_results_give_a_full_batch(method, values):
    points = suggest(SQUARE, [], 12, 0, "random")
    points += [{"x": 1.1, "y": -40}, {"x": 1.1, "y": 0}, {"x": "?", "y": None}, {}, points[0]]
    history = [(point, values[index % len(values)]) for index, point in enumerate(points)]
    batch = suggest(SQUARE, history, 4, 0, method)
    assert len(batch) == 4
    assert all(0 <= value <= 1 for point in batch for value in point.values())


@pytest.mark.parametrize("method", [*LEARNERS, "random"])
def test_the_seed_decides_the_points_even_among_threads(method):
    history = search(SQUARE, bowl, [12], "random")
    with ThreadPoolExecutor(4) as pool:
        batches = list(pool.map(lambda s: suggest(SQUARE, history, 3, s, method), [1, 1, 1, -2]))
    assert batches[0] == batches[1] == batches[2] != batches[3]


def test_a_design_asked_for_in_pieces_is_the_same_design():
    whole = search(SQUARE, bowl, [12], design_size=12)
    assert search(SQUARE, bowl, [1, 4, 7], design_size=12) == whole
    assert sorted(int(point["x"] * 12) for point, _ in whole) == list(range(12))


@pytest.mark.parametrize("seed", range(5))
def test_the_design_tries_every_level(seed):
    points = suggest(TUTORIAL, [], 10, seed)
    for name in ("batch_size", "activation", "optimizer"):
        assert {point[name] for point in points} == set(TUTORIAL[name])


@every_learner
def test_later_points_are_better_than_random_ones(method):
    history = search(SQUARE, bowl, [10] + [10] * 5, method)
    chance = statistics.median(value for _, value in search(SQUARE, bowl, [200], "random"))
    assert min(value for _, value in history) < min(value for _, value in history[:10])
    assert sorted(value for _, value in history[-20:])[4] < chance / 20


@every_learner
def test_the_search_moves_away_from_a_region_that_crashes(method):
    def crashing(point):
        return math.nan if point["x"] > 0.5 else (point["x"] - 0.3) ** 2 + point["y"]

    late = [
        run for seed in range(3) for run in search(SQUARE, crashing, [10] * 4, method, seed)[20:]
    ]
    assert statistics.mean(math.isnan(value) for _, value in late) < 0.25  # by chance, a half


@every_learner
def test_thousands_of_results_are_learnt_from(method):
    history = search(SQUARE, bowl, [3000], "random")
    assert min(map(bowl, suggest(SQUARE, history, 5, 0, method))) < 0.01


@pytest.mark.slow
@pytest.mark.parametrize("method", ["grid", "random"])
def test_the_last_points_of_a_hundred_thousand_are_found(method):
    space = {name: {"type": "int", "low": 0, "high": 9} for name in "abcde"}
    history = search(space, lambda point: None, [99_997, 5], method)
    assert len(history) == len(distinct(history)) == 100_000


@pytest.mark.slow
def test_a_huge_range_that_a_trafo_sends_to_a_few_values_runs_out():
    space = {"a": {"type": "int", "low": 0, "high": 10**12 - 1, "trafo": "function(x) x %/% 5e11"}}
    assert sorted(point["a"] for point in suggest(space, [], 3, 0)) == [0, 1]


def test_a_grid_is_not_expanded_beyond_what_is_asked():
    space = {"a": {"type": "int", "low": 1, "high": 10**15, "len": 2}}
    assert suggest(space, [], 2, 0, "grid") == [{"a": [1, 1]}, {"a": [1, 2]}]


def test_a_grid_over_a_float_range_is_refused():
    with pytest.raises(SpecError, match="give it a step"):
        suggest(SQUARE, [], 1, 0, "grid")


def test_an_unknown_method_is_refused():
    with pytest.raises(ValueError, match="Use one of bayes"):
        suggest(SQUARE, [], 1, 0, "annealing")


def test_nothing_is_printed_and_optuna_is_loaded_only_when_it_is_used():
    code = f"""
import sys
from experiments.search import suggest
history = [({{"x": i / 12, "y": i % 3 / 3}}, i) for i in range(12)]
for method in {LEARNERS}:
    suggest({SQUARE}, history, 2, 0, method)
    assert ("optuna" in sys.modules) == (method != "bayes")
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")

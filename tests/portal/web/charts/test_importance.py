import math

import numpy as np
import pytest

from experiments.queries.importance import MIN_RUNS, effects
from experiments.queries.parameter_columns import ParameterColumn, varying


def draw(count, seed=0):
    random = np.random.default_rng(seed)
    return [
        {"x": random.random(), "idle": random.random(), "kind": "abc"[random.integers(3)]}
        | {"seed": int(random.integers(5))}
        for _ in range(count)
    ]


def found(rows, score):
    return effects(list(varying(rows, {})), [score(row) for row in rows])


@pytest.mark.parametrize(
    ("planted", "score"),
    [
        ("x", lambda row: row["x"]),
        ("x", lambda row: (row["x"] - 0.5) ** 2),
        ("x", lambda row: math.inf if row["x"] > 0.6 else 0),
        ("kind", lambda row: row["kind"] == "b"),
    ],
    ids=["trend", "optimum in the middle", "failures", "category"],
)
def test_a_planted_effect_is_found_under_noise_and_alone(planted, score):
    noise = np.random.default_rng(1)
    first, *others = found(draw(60), lambda row: score(row) + noise.normal(0, 0.03))
    assert (first.name, first.significant) == (planted, True)
    assert first.share > 0.5
    assert [(other.significant, other.share < 0.2) for other in others] == [(False, True)] * 3


def test_pure_noise_is_seldom_called_an_effect():
    noise = np.random.default_rng(1000)
    sweeps = [found(draw(25, seed), lambda row: noise.random()) for seed in range(100)]
    assert sum(any(effect.significant for effect in sweep) for sweep in sweeps) <= 8


def test_a_conditional_parameter_does_not_inherit_its_parents_effect():
    rows = [row | ({"child": row["idle"]} if row["kind"] == "a" else {}) for row in draw(90)]
    by_name = {it.name: it for it in found(rows, lambda row: (row["kind"] == "a") + row["x"] / 9)}
    assert by_name["kind"].significant
    assert not by_name["child"].significant
    assert by_name["child"].runs == sum("child" in row for row in rows)


def test_nothing_is_claimed_without_evidence():
    assert found(draw(MIN_RUNS - 1), lambda row: row["x"]) == []
    assert found(draw(30), lambda row: 1) == []
    assert found([{"path": "x" * at} for at in range(15)], lambda row: len(row["path"])) == []


def test_a_parameter_that_only_drifts_with_an_adaptive_search_is_not_clear():
    random, order = np.random.default_rng(0), np.arange(100)
    idle, real = order + random.normal(0, 10, 100), random.uniform(0, 80, 100)
    columns = [
        ParameterColumn(name, "linear", [], values.tolist())
        for name, values in {"idle": idle, "real": real}.items()
    ]
    scores = (real - order).tolist()
    assert "idle" in [it.name for it in effects(columns, scores) if it.significant]
    found = effects(columns, scores, order.tolist())
    assert [it.name for it in found if it.significant] == ["real"]

import itertools
import math

import pytest

from experiments.queries import sweep as analysis
from experiments.queries.parameter_columns import MAX_CATEGORIES, varying
from tests.factories.experiments import add_run, client_of


def read(user, experiment):
    response = client_of(user).get(f"/api/v1/experiments/{experiment.pk}/analysis/")
    assert response.status_code == 200
    return response.json()


@pytest.mark.parametrize(("goal", "records"), [("min", [3, 2, 1]), ("max", [3, 5])])
def test_the_best_so_far_follows_the_goal(sweep, viewer, goal, records):
    experiment = sweep([({}, it) for it in (None, 3, 5, 2, 2, 4, 1)], objective={"goal": goal})
    found = read(viewer, experiment)["best_so_far"]
    assert [run["objective"] for run in found] == records
    assert found[0]["seconds"] == 120


def test_the_best_so_far_goes_by_when_runs_ended(sweep, viewer):
    experiment = sweep([({}, 2), ({}, 1)])
    experiment.runs.filter(number=2).update(finished_at=experiment.created_at)
    assert [run["label"] for run in read(viewer, experiment)["best_so_far"]] == ["run-2"]


def test_failed_and_diverged_runs_are_shown_but_not_cancelled_or_live_ones(sweep, viewer):
    experiment = sweep([({"x": 1}, 0.5), ({"x": 2}, None)])
    add_run(experiment, params={"x": 3}, objective=math.nan, state="stopped")
    add_run(experiment, params={"x": 4}, state="cancelled")
    add_run(experiment, params={"x": 5})
    found = read(viewer, experiment)
    results = [(run["objective"], run["failed"]) for run in found["runs"]]
    assert results == [(0.5, False), (None, True), ("nan", True)]
    assert found["parameters"][0]["values"] == [1, 2, 3]
    assert (found["total"], found["ended"], found["importance"]) == (5, 3, [])


def test_an_experiment_with_no_runs_has_an_empty_analysis(experiment, viewer):
    found = read(viewer, experiment)
    assert found["runs"] == found["best_so_far"] == found["parameters"] == []


@pytest.mark.parametrize(
    ("values", "definition", "scale", "categories"),
    [
        ([1, 5], {"type": "int", "log": True}, "log", []),
        ([1, 1000], {"type": "int"}, "linear", []),
        ([1e-4, 0.1], {}, "log", []),
        ([0, 1e-4, 0.1], {}, "linear", []),
        ([True, False], {}, "category", ["false", "true"]),
        (["a", None, 2, [1]], {}, "category", ["2", "[1]", "a", "null"]),
        ([10**400, 1], {}, "category", ["1", str(10**400)]),
        ([math.nan, 1], {}, "category", ["1", "NaN"]),
    ],
)
def test_each_kind_of_value_gets_its_axis(values, definition, scale, categories):
    [column] = varying([{"p": value, "same": 1} for value in values], {"p": definition})
    assert (column.name, column.scale, column.categories) == ("p", scale, categories)


def test_vectors_are_taken_apart_and_rare_categories_pooled():
    rows = [{"size": [at, 7], "path": f"out/{at}"} for at in range(50)]
    size, path = varying([*rows, {}], {"size": {"type": "int", "len": 2}})
    assert (size.name, size.values) == ("size[0]", [*range(50), None])
    assert path.categories[MAX_CATEGORIES:] == ["(others)"]


def test_a_big_grid_is_sampled_evenly_and_keeps_its_best(
    sweep, monkeypatch, django_assert_num_queries
):
    monkeypatch.setattr(analysis, "SAMPLE", 100)
    monkeypatch.setattr(analysis, "MAX_BEST_SO_FAR", 20)
    grid = list(itertools.product(range(10), repeat=3))
    experiment = sweep([({"a": a, "b": b, "c": c}, -100 * a - 10 * b - c) for a, b, c in grid])
    with django_assert_num_queries(6):
        found = analysis.analyse(experiment)
    assert (found.ended, found.sampled) == (1000, 100)
    assert [len(set(column.values[:100])) for column in found.parameters] == [10, 10, 10]
    assert min(run.objective for run in found.runs) == found.best_so_far[-1].objective == -999
    assert len(found.best_so_far) == 20
    assert [(it.name, it.runs) for it in found.importance if it.significant] == [("a", 100)]

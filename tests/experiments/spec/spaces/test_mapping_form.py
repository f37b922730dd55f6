import json
import subprocess
import sys

import pytest

from experiments.spec.errors import SpecError
from experiments.spec.spaces import grid_size, read_space


def whole(low, high, **more):
    return {"type": "int", "low": low, "high": high, **more}


def real(low, high, **more):
    return {"type": "float", "low": low, "high": high, **more}


def test_a_space_in_normal_form_comes_back_with_nothing_added():
    space = {
        "lr": real(1e-5, 0.1, log=True),
        "layers": whole(1, 8),
        "optimizer": {"type": "categorical", "values": ["adam", "sgd"]},
    }
    assert json.dumps(read_space(space)) == json.dumps(space)


@pytest.mark.parametrize(
    ("given", "normal"),
    [
        (["a", "b"], {"type": "categorical", "values": ["a", "b"]}),
        ([1, True, "1"], {"type": "categorical", "values": [1, True, "1"]}),
        (real("1e-5", 1, log=False), real(1e-5, 1.0)),
        (whole(1, 2, type="Int "), whole(1, 2)),
        (whole(1.0, 1e3), whole(1, 1000)),
        (whole(1, [2, 3], len=2), {"type": "int", "len": 2, "low": [1, 1], "high": [2, 3]}),
    ],
)
def test_other_spellings_are_normalised(given, normal):
    assert json.dumps(read_space({"x": given})) == json.dumps({"x": normal})


@pytest.mark.parametrize(
    ("given", "field", "cause"),
    [
        (3, "", "write a list of values"),
        ({"type": "uniform"}, ".type", 'is "uniform", but must be one of float, int'),
        ({"type": "int", "low": 1}, ".high", "is required"),
        ({"type": "int", "lower": 1, "high": 2}, ".lower", "did you mean low?"),
        (whole(1.5, 3), ".low", "not a whole number"),
        (whole(True, 3), ".low", "not a finite number"),
        (whole(1, 10**400), ".high", "not a finite number"),
        (real(0, float("inf")), ".high", "not a finite number"),
        (real(0, 1e308), ".high", "too large"),
        (real(2, 1), "", "is above the upper"),
        (real(0, 1, log=True), ".low", "above 0"),
        (real(0, 1, step=0), ".step", "above 0"),
        (whole([1, 2], 3, len=3), ".low", "len is 3"),
        ([], ".values", "at least one"),
        ([1, 1.0], ".values", "twice"),
        ([float("nan")], ".values", "not a finite number"),
        (whole(0, 3, trafo="function(x) 1/x"), ".trafo", "no finite value for 0"),
        (whole(0, 3, trafo="function(x) system('ls')"), ".trafo", "system() is not supported"),
        (whole(0, 3, trafo="function(x) y"), ".trafo", "y is not defined"),
        (real(1, 2, len=2, trafo="function(x) x/sum(x)"), ".trafo", "each element alone"),
        (whole(0, 3, requires="dept > 1"), ".requires", "did you mean depth?"),
        (whole(0, 3, requires="depth = 1"), ".requires", "write =="),
        (whole(0, 3, requires="depth == c(1, 2)"), ".requires", "single TRUE or FALSE"),
        (whole(0, 3, requires="x > 1"), ".requires", "circle"),
    ],
)
def test_a_fault_is_named_with_its_field(given, field, cause):
    with pytest.raises(SpecError) as caught:
        read_space({"depth": whole(1, 3), "x": given})
    [problem] = caught.value.problems
    assert problem.field == f"search.space.x{field}"
    assert cause in problem.message


def test_every_faulty_parameter_is_reported_at_once():
    with pytest.raises(SpecError) as caught:
        read_space({"a": [], "b": whole(2, 1)})
    assert len(caught.value.problems) == 2


@pytest.mark.parametrize(
    ("space", "size"),
    [
        ({"a": whole(1, 8), "b": ["x", "y"], "c": real(0.5, 0.5)}, 16),
        ({"a": real(0, 1)}, None),
        ({"a": real(0, 0.3, step=0.1), "b": whole(0, 9, step=4)}, 12),
        ({"a": whole(1, 10**9, len=3)}, 10**27),
        ({"a": whole(0, 9, trafo="function(x) x %/% 5")}, 2),
        ({"b": whole(1, 10, requires="a == 'x'"), "a": ["x", "y", "z"]}, 12),
        ({"a": ["x"], "b": real(0, 1, requires="a == 'y'")}, 1),
        ({"a": ["x", "y"], "b": real(0, 1, requires="a == 'y'")}, None),
        ({"a": [0, 1], "b": whole(1, 3, requires="a"), "c": whole(1, 5, requires="b > 1")}, 12),
    ],
)
def test_the_size_counts_distinct_points(space, size):
    assert grid_size(space) == size


def test_many_separate_conditions_are_counted_exactly():
    switches = {f"use{i}": [True, False] for i in range(30)}
    amounts = {f"amount{i}": whole(1, 4, requires=f"use{i}") for i in range(30)}
    assert grid_size(switches | amounts) == 5**30


def test_a_condition_on_a_huge_range_is_not_followed_value_by_value():
    assert grid_size({"a": whole(1, 10**15), "b": whole(1, 2, requires="a > 5")}) >= 2 * 10**15 - 5


def test_reading_a_space_loads_no_numerical_library():
    code = "import sys, experiments.spec.spaces; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "scipy", "optuna", "django"} & set(loaded)

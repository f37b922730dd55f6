import runpy
from pathlib import Path

import pytest

PROBLEMS = Path(__file__).parents[3] / "benchmarks/search/problems.py"


@pytest.mark.parametrize("name", ["branin", "hartmann6", "mixed"])
def test_the_benchmarks_functions_are_the_ones_that_mlrmbo_was_measured_on(name):
    module = runpy.run_path(str(PROBLEMS))
    recorded, function = module["BASELINE"]["functions"][name], module["PROBLEMS"][name].function
    assert function(recorded["argmin"]) == pytest.approx(recorded["minimum"])
    for point in recorded["check_points"]:
        assert function(point["x"]) == pytest.approx(point["value"])

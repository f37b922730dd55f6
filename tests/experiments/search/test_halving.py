import math

import numpy as np
import pytest

from experiments.search.halving import runs_to_stop


def flat(value, last_step):
    return np.arange(1, last_step + 1), np.full(last_step, value)


def stopped(curves, live=None, min_step=2, factor=3):
    return runs_to_stop(curves, curves if live is None else live, min_step=min_step, factor=factor)


def test_only_the_best_third_goes_on():
    reasons = stopped({run: flat(run, 3) for run in range(6)})
    assert list(reasons) == [2, 3, 4, 5]
    assert reasons[4] == "At step 2 it was behind 4 of 6 runs, and only the best 2 go on."


def test_runs_that_have_ended_set_the_bar_but_are_not_stopped():
    assert list(stopped({1: flat(1, 9), 2: flat(9, 9), 3: flat(2, 2)}, live=[3, 99])) == [3]


@pytest.mark.parametrize(
    "curves",
    [
        {1: flat(1, 9), 2: flat(math.nan, 9)},
        {1: flat(1, 9), 2: flat(2, 9), 3: flat(3, 1), 4: ([], [])},
        {run: flat(1, 9) for run in range(6)},
        {run: flat(math.nan, 9) for run in range(6)},
    ],
    ids=["too few runs", "too few at the first rung", "all tied", "all NaN"],
)
def test_too_little_evidence_stops_nothing(curves):
    assert stopped(curves) == {}


def test_runs_are_compared_at_the_same_step():
    falling = np.arange(1, 100), 10 / np.arange(1, 100)
    assert stopped({1: falling, 2: falling, 3: flat(4, 3)}, live=[3]) == {}


def test_a_run_that_has_caught_up_is_not_stopped_for_its_start():
    late = np.arange(1, 7), np.array([9, 9, 9, 1, 0, 0])
    assert list(stopped({1: flat(1, 6), 2: flat(2, 6), 3: late})) == [1, 2]


def test_a_run_is_not_stopped_for_an_old_rung_when_it_leads_at_a_later_one():
    late = np.arange(1, 7), np.array([9, 9, 9, 1, 0, 0])
    assert stopped({1: flat(1, 6), 2: flat(2, 2), 3: late}, live=[3]) == {}


@pytest.mark.parametrize("bad", [math.nan, math.inf, -math.inf])
def test_a_value_that_is_not_finite_is_worst(bad):
    reasons = stopped({1: flat(1e30, 2)} | {run: flat(bad, 2) for run in range(2, 7)})
    assert list(reasons) == [2, 3, 4, 5, 6]
    assert "not a finite number" in reasons[2]


def test_steps_may_be_sparse_unsorted_and_repeated():
    restarted = [200, 100, 100], [5, 0, 5]
    curves = {1: ([100, 200], [1, 1]), 2: ([100, 200], [1, 1]), 3: restarted}
    assert list(stopped(curves, min_step=1, factor=2)) == [3]


def test_settings_that_give_no_rungs_are_refused():
    with pytest.raises(ValueError, match="factor at least 2"):
        stopped({}, factor=1)

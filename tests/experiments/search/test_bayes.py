import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.stats import norm
from threadpoolctl import threadpool_info

from experiments.search import suggest
from experiments.search.bayes.fitting import NOISY, SMOOTH, Posterior, fit
from experiments.search.bayes.kernel import Geometry
from experiments.search.bayes.process import GaussianProcess
from experiments.search.bayes.surrogate import log_expected_improvement
from experiments.search.bayes.warp import clip_diverged
from tests.experiments.search.test_suggest import SQUARE, bowl, search

GEOMETRY = Geometry(np.array([True, True, False]), np.zeros(3))


@pytest.fixture
def rows():
    rows = np.random.default_rng(0).random((20, 3))
    rows[:, 2] = rows[:, 2] > 0.5
    return rows


@pytest.mark.parametrize("model", [SMOOTH, NOISY], ids=["smooth", "noisy"])
def test_the_gradient_of_the_posterior_matches_finite_differences(rows, model):
    posterior = Posterior(GEOMETRY, rows, np.exp(3 * rows[:, 0]) + rows[:, 2], model)
    settings = posterior.centre + np.linspace(-0.5, 0.5, len(posterior.centre))
    numeric = approx_fprime(settings, lambda at: posterior.loss(at)[0], 1e-6)
    assert posterior.loss(settings)[1] == pytest.approx(numeric, abs=1e-3)


def test_assuming_a_result_removes_doubt_and_leaves_the_mean(rows):
    process = fit(GEOMETRY, rows[:15], np.sin(4 * rows[:15, 0]) + rows[:15, 1]).process
    mean, deviation = process.predict(rows[15:])
    new_mean, new_deviation = process.assuming(rows[15], 1e-6).predict(rows[15:])
    assert new_mean == pytest.approx(mean)
    assert new_deviation[0] < deviation[0]


def test_leaving_one_out_agrees_with_a_process_that_never_saw_it(rows):
    fitted = fit(GEOMETRY, rows, np.sin(40 * rows[:, 0]) + rows[:, 1], NOISY)
    whole = fitted.process
    rest = GaussianProcess.given(whole.kernel, rows[1:], fitted.values[1:], 0)
    rest = replace(
        rest, level=whole.level, whitened=rest.whitener @ (fitted.values[1:] - whole.level)
    )
    [mean], [deviation] = rest.predict(rows[:1])
    errors, deviations = whole.leave_one_out()
    assert errors[0] == pytest.approx(fitted.values[0] - mean)
    assert deviations[0] ** 2 == pytest.approx(deviation**2 + whole.kernel.noise)


def test_expected_improvement_is_right_and_still_ranks_hopeless_points():
    means = np.array([-3, 0, 0.5, 2, 5, 100, 1e4])
    scores = log_expected_improvement(means, np.ones(7), 0)
    plain = norm.pdf(means[:5]) - means[:5] * norm.sf(means[:5])
    assert np.exp(scores[:5]) == pytest.approx(plain)
    assert (np.diff(scores) < 0).all()


def test_a_cliff_is_lowered_and_the_order_is_kept(rows):
    values = np.where(rows[:, 0] > 0.6, 1e9 * rows[:, 0], rows[:, 1])
    lowered = clip_diverged(GEOMETRY, rows, values)
    assert lowered.max() < 2
    assert list(np.argsort(lowered)) == list(np.argsort(values))


def test_the_gap_above_a_converged_search_is_no_cliff(rows):
    rows[:12] = rows[0] + 1e-4 * rows[:12] * [1, 1, 0]
    values = np.append(np.linspace(0, 1e-6, 12), np.linspace(1, 2, 8))
    assert list(clip_diverged(GEOMETRY, rows, values)) == list(values)


@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
def test_a_bowl_is_solved_whatever_its_units(scale):
    history = search(SQUARE, lambda point: scale * (bowl(point) - 5), [10, 5, 5, 5])
    assert min(bowl(point) for point, _ in history) < 1e-3


def test_a_learning_rate_is_found_at_the_foot_of_a_linear_range():
    space = {"lr": {"type": "float", "low": 1e-6, "high": 0.1}, "y": SQUARE["y"]}
    history = search(space, lambda p: (math.log10(p["lr"]) + 4) ** 2 + p["y"], [10, 5, 5, 5])
    assert min(history, key=lambda run: run[1])[0]["lr"] == pytest.approx(1e-4, rel=0.5)


def test_a_run_in_flight_is_not_shadowed():
    history = search(SQUARE, lambda p: math.sin(9 * p["x"]) * math.cos(7 * p["y"]), [10])
    [first] = suggest(SQUARE, history, 1, 0)
    [second] = suggest(SQUARE, [*history, (first, None)], 1, 0)
    assert math.dist(first.values(), second.values()) > 0.02


def test_the_limit_on_blas_threads_is_lifted_afterwards():
    before = threadpool_info()
    search(SQUARE, bowl, [10, 1])
    assert threadpool_info() == before

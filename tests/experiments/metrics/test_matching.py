import math

import numpy as np
import pytest

from experiments.metrics.matching import repeated
from experiments.readers.points import POINT

STEPS = np.arange(3000)
LOSSES = 30 * np.exp(-STEPS / 250) * np.random.default_rng(0).uniform(0.7, 1.3, len(STEPS))


def curve(steps, values, form="{!r}"):
    rows = zip(steps, values, strict=True)
    return np.array([(step, 0, float(form.format(float(value)))) for step, value in rows], POINT)


WRITTEN = curve(STEPS, LOSSES.astype(np.float32))


@pytest.mark.parametrize("form", ["{:.2f}", "{:.4f}", "{:.3g}", "{:.4e}", "{!r}"])
@pytest.mark.parametrize("steps", [STEPS, STEPS + 1, STEPS * 64], ids=["same", "from 1", "samples"])
def test_rounded_values_repeat_the_written_however_they_are_counted(form, steps):
    assert repeated(curve(steps, LOSSES, form), WRITTEN).all()


def test_every_tenth_value_is_recognised_without_its_step():
    assert repeated(curve(range(300), LOSSES[9::10], "{:.4f}"), WRITTEN).all()


@pytest.mark.parametrize("form", ["{:.1f}", "{:.2f}", "{:.4f}"])
@pytest.mark.parametrize("epochs", [3, 30])
def test_an_epochs_mean_is_not_found_by_chance_among_its_batches(form, epochs):
    means = LOSSES.reshape(epochs, -1).mean(axis=1)
    assert not repeated(curve(range(1, epochs + 1), means, form), WRITTEN).any()


def test_a_running_mean_is_no_echo_although_it_starts_the_same():
    means = LOSSES.cumsum() / (STEPS + 1)
    assert not repeated(curve(STEPS, means, "{:.4f}"), WRITTEN).any()


def test_nan_infinity_and_zero_repeat_themselves():
    odd = curve(range(4), [0.0, math.inf, math.nan, 1e-320])
    assert repeated(odd, odd).all()


def test_a_value_that_lost_its_zeros_is_no_less_precise():
    assert not repeated(curve([1, 2], [0.5, 0.125]), curve([1], [0.53])).any()

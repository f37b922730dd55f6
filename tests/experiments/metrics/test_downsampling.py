import math

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from experiments.metrics.downsampling import downsample
from experiments.readers.points import POINT


def curve(values):
    points = np.zeros(len(values), POINT)
    points["step"], points["value"] = np.arange(len(values)), values
    return points


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.lists(st.floats(), max_size=120), st.integers(0, 40))
def test_thinning_keeps_real_points_in_order_with_the_ends_and_the_extremes(values, limit):
    points = curve(values)
    kept = downsample(points, limit)
    assert kept.tobytes() == points[np.unique(kept["step"])].tobytes()
    if not 0 < limit < len(values):
        assert len(kept) == len(values)
        return
    assert len(kept) <= limit
    assert kept["step"][-1] == len(values) - 1
    assert limit < 2 or kept["step"][0] == 0
    if limit >= 4 and (finite := list(filter(math.isfinite, values))):
        assert {min(finite), max(finite)} <= set(kept["value"].tolist())
    if limit >= 6:
        assert np.isnan(kept["value"]).any() == np.isnan(values).any()


def test_every_lone_spike_and_nan_of_a_long_curve_is_seen():
    values = np.linspace(2, 1, 1_000_000)
    odd = {12_345: 5.0, 400_001: 3.0, 654_321: 0.1, 800_000: 0.5, 900_009: math.nan}
    values[list(odd)] = list(odd.values())
    kept = downsample(curve(values), 1000)
    assert odd.keys() <= set(kept["step"].tolist())
    assert 900 < len(kept) <= 1000

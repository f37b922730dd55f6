"""What long series cost, in chunks of the real size."""

import math

import numpy as np
import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from experiments.metrics import chunk_summaries, chunks, encoding, scalars, store
from experiments.models import Series
from experiments.readers.points import POINT

ODD = {12_345: 5.0, 100_001: 3.0, 154_321: 0.1, 200_000: 0.5, 250_009: math.nan}


def curve(start, stop):
    points = np.zeros(stop - start, POINT)
    points["step"] = np.arange(start, stop)
    points["value"] = 2 - points["step"] / 300_000
    return points


@pytest.fixture
def series(submit):
    return Series.objects.create(run=submit("true").runs.get(), kind="lines", tag="loss")


@pytest.fixture
def long(series):
    points = curve(0, 300_000)
    points["value"][list(ODD)] = list(ODD.values())
    store.append(series, points, attempt=1, host="n1")
    return series


@pytest.fixture
def decoded(monkeypatch):
    """The size of each chunk that is decoded."""
    sizes = []

    def decode(data):
        sizes.append(len(points := encoding.decode(data)))
        return points

    for module in (chunks, chunk_summaries, store):
        monkeypatch.setattr(module, "decode", decode)
    return sizes


def chart(series, limit, low=None, high=None):
    return next(scalars.read([series], limit, low, high))[1]


@pytest.mark.parametrize("limit", [60, 1000])
def test_a_chart_shows_every_spike_and_decodes_only_the_last_chunk(long, decoded, limit):
    steps = chart(long, limit)["step"]
    assert {0, *ODD, 299_999} <= set(steps.tolist())
    assert 0.8 * limit < len(steps) <= limit
    assert np.diff(steps).max() < 4 * 300_000 / limit
    assert len(decoded) == 1


def test_a_zoom_decodes_only_its_range(long, decoded):
    assert list(chart(long, 1000, 100_000, 100_500)["step"]) == list(range(100_000, 100_501))
    assert len(decoded) == 1
    decoded.clear()
    steps = chart(long, 1000, 12_346, 250_008)["step"]
    assert {12_346, 100_001, 154_321, 200_000, 250_008} <= set(steps.tolist())
    assert (steps[0], steps[-1], len(decoded)) == (12_346, 250_008, 2)


def test_a_later_attempt_takes_spikes_out_of_the_chart_without_reading_it_all(long, decoded):
    store.append(long, curve(154_000, 154_400), attempt=2, host="n2")
    assert len(decoded) < 8
    assert (long.count, long.high, long.first_nonfinite_step) == (154_400, 5, None)
    points = chart(long, 1000)
    assert (points["step"][-1], points["value"].max()) == (154_399, 5)
    assert points["value"].min() == long.low > 1


def test_charts_of_many_series_take_few_queries(long):
    many = [long] + [
        Series.objects.create(run=long.run, kind="lines", tag=str(n)) for n in range(30)
    ]
    store.append_many([store.Addition(one, curve(0, 50), "") for one in many[1:]], 1)
    with CaptureQueriesContext(connection) as queries:
        assert all(len(points) for _, points in scalars.read(many, 1000, 5, 280_000))
    assert len(queries) == 3


def test_small_appends_leave_full_chunks_and_rewrite_little(series, decoded):
    for start in range(0, 9000, 30):
        store.append(series, curve(start, start + 30), attempt=1, host="n1")
    assert sum(size >= chunks.SHORT for size in decoded) <= 9000 / chunks.SHORT
    counts = list(series.chunks.values_list("count", flat=True))
    assert (counts[:2], len(counts) <= 4) == ([chunks.FULL] * 2, True)
    assert store.read(series).tobytes() == curve(0, 9000).tobytes()

import math

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from experiments.metrics import chunk_summaries, chunks, encoding, store
from experiments.models import Series
from experiments.readers.points import POINT

CHUNK = 8

examples = settings(
    max_examples=60,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
batches = st.lists(
    st.lists(st.tuples(st.integers(-3, 30), st.floats()), min_size=1, max_size=20),
    min_size=1,
    max_size=5,
)


@pytest.fixture
def new_series(submit, monkeypatch):
    monkeypatch.setattr(chunks, "FULL", CHUNK)
    monkeypatch.setattr(chunks, "SHORT", 3)
    run = submit("true").runs.get()
    return lambda: Series.objects.create(run=run, kind="lines", tag=str(run.series.count()))


def points(rows):
    return np.array([(step, 1.7e9 + step / 3, value) for step, value in rows], POINT)


def append(series, rows, attempt=1, **options):
    store.append(series, points(rows), attempt=attempt, host=f"n{attempt}", **options)


def assert_holds(series, rows):
    """Bit for bit, and with a summary that agrees, also after a trip through the database."""
    series.refresh_from_db()
    rows = sorted(rows, key=lambda row: row[0])
    assert store.read(series).tobytes() == points(rows).tobytes()
    finite = [value for _, value in rows if math.isfinite(value)]
    assert (series.count, series.first_step, series.last_step) == (
        len(rows),
        rows[0][0],
        rows[-1][0],
    )
    assert repr(series.last) == repr(float(rows[-1][1]))
    assert series.last_value == (series.last if math.isfinite(series.last) else None)
    assert (series.low, series.high) == (min(finite, default=None), max(finite, default=None))
    odd = [step for step, value in rows if not math.isfinite(value)]
    assert series.first_nonfinite_step == min(odd, default=None)


@examples
@given(batches)
def test_what_is_appended_is_read_back_exactly_from_full_chunks(new_series, batches):
    series = new_series()
    for rows in batches:
        append(series, rows)
    assert_holds(series, [row for rows in batches for row in rows])
    assert set(list(series.chunks.values_list("count", flat=True))[:-2]) <= {CHUNK}


@examples
@given(batches, st.none() | st.integers(-5, 35), st.none() | st.integers(-5, 35))
def test_a_range_holds_both_its_ends(new_series, batches, low, high):
    series = new_series()
    for rows in batches:
        append(series, rows)
    whole = store.read(series)
    wanted = [(low is None or low <= s) and (high is None or s <= high) for s in whole["step"]]
    assert store.read(series, low, high).tobytes() == whole[wanted].tobytes()


@examples
@given(batches)
def test_a_later_attempt_wins_from_its_first_step_and_nothing_is_erased(new_series, batches):
    series, expected = new_series(), []
    for attempt, rows in enumerate(batches, 1):
        append(series, rows, attempt)
        start = min(step for step, _ in rows)
        expected = [row for row in expected if row[0] < start] + rows
    assert_holds(series, expected)
    assert sum(chunk.count for chunk in series.chunks.all()) == sum(map(len, batches))


@examples
@given(
    batches, st.integers(1, 12), st.none() | st.integers(-5, 35), st.none() | st.integers(-5, 35)
)
def test_a_chart_has_the_ends_and_extremes_of_its_range(new_series, batches, limit, low, high):
    series = new_series()
    for number, rows in enumerate(batches):
        append(series, rows * 4, attempt=1 + number // 3)
    whole = store.read(series, low, high)
    chart = chunk_summaries.read([series], limit, low, high)[series.pk]
    assert len(chart) <= limit
    assert {point.tobytes() for point in chart} <= {point.tobytes() for point in whole}
    assert list(chart["step"]) == sorted(chart["step"])
    assert chart[-1:].tobytes() == whole[-1:].tobytes()
    if limit >= 6:
        assert chart[:1].tobytes() == whole[:1].tobytes()
        shown, real = (sorted(filter(math.isfinite, it["value"])) for it in (chart, whole))
        assert (shown[:1], shown[-1:]) == (real[:1], real[-1:])
        assert np.isnan(chart["value"]).any() == np.isnan(whole["value"]).any()


def test_a_file_that_is_overwritten_again_and_again_leaves_few_chunks(new_series):
    series = new_series()
    for epoch in range(40):
        append(series, [(1, epoch)], restart=True)
    assert_holds(series, [(1, 39)])
    assert series.chunks.count() <= 40 // CHUNK + 2


def test_an_earlier_attempt_that_is_read_late_does_not_win(new_series):
    series = new_series()
    append(series, [(1, 9)])
    append(series, [(3, 0.3), (4, 0.4)], attempt=2)
    append(series, [(2, 8), (3, math.nan), (5, 6)])
    assert_holds(series, [(1, 9), (2, 8), (3, 0.3), (4, 0.4)])


def test_a_file_written_anew_replaces_the_steps_that_it_repeats(new_series):
    series = new_series()
    append(series, [(1, 9), (2, math.inf), (3, 7)])
    append(series, [(2, 0.5)], restart=True)
    assert_holds(series, [(1, 9), (2, 0.5)])


def test_many_series_take_few_queries(new_series, django_assert_max_num_queries):
    many = [new_series() for _ in range(40)]
    for start in (0, 5):
        rows = [(step, 0.5) for step in range(start, start + 5)]
        halves = [
            store.Addition(one, points(half), "n1") for half in (rows[:2], rows[2:]) for one in many
        ]
        with django_assert_max_num_queries(6):
            store.append_many(halves, 1)
    for one in many:
        assert_holds(one, [(step, 0.5) for step in range(10)])


def test_the_extreme_steps_are_kept(new_series):
    series, rows = new_series(), [(-(2**63), -0.0), (2**63 - 1, 5e-324)]
    append(series, rows)
    assert_holds(series, rows)


def test_a_chunk_from_a_newer_release_is_refused():
    with pytest.raises(ValueError, match="newer release"):
        encoding.decode(bytes([encoding.VERSION + 1]) + encoding.encode(points([(1, 1)]))[1:])

"""Steps that start again each epoch, in each kind of file."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from experiments.readers import events, lines, printed
from experiments.readers.restarts import StepOffset, resumed_state
from tests.experiments.readers.polling import NOW, poll, seeded
from tests.experiments.readers.test_events import scalar

WRITERS = {
    "lines": (lines.read, lambda **row: json.dumps(row | {"loss": 0.5}).encode() + b"\n"),
    "dicts": (printed.read, lambda **row: f"{row | {'loss': 0.5}}\n".encode()),
    "pairs": (printed.read, lambda **row: b"%b loss 0.5\n" % pairs(row)),
    "events": (events.read, scalar),
}


def pairs(row):
    return " ".join(f"{name} {number}" for name, number in row.items()).encode()


def steps(kind, rows):
    read, write = WRITERS[kind]
    data = b"".join(write(**row) for row in rows)
    assert poll(read, data) == poll(read, data, every=11)
    return [step for step, _ in poll(read, data).curves()["loss"]]


@pytest.mark.parametrize("kind", WRITERS)
@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ([0, 1, 2, 0, 1, 2, 0], [0, 1, 2, 3, 4, 5, 6]),
        ([100, 200, 100, 200, 100], [100, 200, 300, 400, 500]),
        ([0, 10, 20, 5, 15], [0, 10, 20, 25, 35]),
        ([10, 20, 30, 40, 30, 40, 50], [10, 20, 30, 40, 30, 40, 50]),  # a checkpoint was resumed
        ([500, 510, 500], [500, 510, 500]),
        ([1, 1, 2, 2], [1, 1, 2, 2]),
    ],
)
def test_steps_run_on_only_when_they_start_again(kind, written, expected):
    assert steps(kind, [{"step": step} for step in written]) == expected


@pytest.mark.parametrize("kind", ["lines", "dicts", "pairs"])
@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ([(1, 50), (1, 51), (2, 50)], [50, 51, 101]),
        ([(1, 7), (2, 7), (3, 7)], [7, 14, 21]),
        ([(1, 10), (1, 20), (2, 20), (2, 30)], [10, 20, 20, 30]),
        ([(1, 10), (2, 20), (3, 30), (2, 20)], [10, 20, 30, 20]),
    ],
)
def test_an_epoch_beside_the_step_shows_when_it_starts_again(kind, written, expected):
    assert steps(kind, [{"epoch": epoch, "step": step} for epoch, step in written]) == expected


@pytest.mark.parametrize("kind", ["lines", "pairs"])
@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ([(1, 1), (1, 2), (2, 1), (2, 2), (3, 1)], [(3, 1), (3, 2), (4, 1)], [5, 6, 7]),
        ([(1, 1), (1, 2), (2, 1), (2, 2), (3, 1)], [(1, 1), (1, 2)], [1, 2]),
        ([(1, 1), (1, 2)], [(2, 1)], [3]),
        ([(1, 1), (1, 2), (2, 3), (2, 4)], [(2, 3)], [3]),
        ([(1, 1), (1, 2), (2, 3), (2, 4)], [(1, 1)], [1]),
    ],
)
def test_a_later_attempt_repeats_the_steps_of_the_epoch_it_resumes(kind, before, after, expected):
    read, write = WRITERS[kind]
    first, second = (b"".join(write(epoch=e, step=s) for e, s in rows) for rows in (before, after))
    reading = read(second, resumed_state(poll(read, first).state), now=NOW, final=True)
    assert [points["step"].tolist() for points in reading.points.values()] == [expected]


@seeded
@given(st.lists(st.tuples(st.integers(-1, 6), st.integers(-1, 2), st.integers(0, 6))))
def test_many_steps_at_once_are_shifted_as_one_at_a_time(rows):
    one, many = StepOffset(), StepOffset()
    columns = np.array(rows, np.int64).reshape(-1, 3).T
    assert many.shift_all(*columns).tolist() == [one.shift(*row) for row in rows]
    assert many == one

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from experiments.readers.lines import read
from experiments.readers.points import MAX_LINE_BYTES, MAX_TAG_LENGTH, MAX_TAGS, Key
from tests.experiments.readers.polling import NOW, cuts, poll, seeded


def written(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def steps(records, name="loss"):
    return [step for step, _ in poll(read, written(*records), every=7).curves()[name]]


@seeded
@given(st.lists(st.tuples(st.integers(-(2**63) + 1, 2**63 - 1), st.floats()), min_size=1), cuts)
def test_values_arrive_exactly_as_written_wherever_the_file_is_cut(rows, fractions):
    rows.sort(key=lambda row: row[0])
    text = written(*({"step": step, "pérdida": value} for step, value in rows))
    assert poll(read, text, fractions).points == {
        Key("pérdida"): [(step, NOW, repr(value)) for step, value in rows]
    }


def test_numbers_may_be_spelt_as_text_and_other_values_are_passed_over():
    line = (
        '{"step": "2", "a": "nan", "b": "-inf", "c": 1e999, "d": 3, "e": "x", "f": true, "g": []}'
    )
    assert poll(read, line).curves() == {
        "a": [(2, "nan")],
        "b": [(2, "-inf")],
        "c": [(2, "inf")],
        "d": [(2, 3.0)],
    }


def test_nested_objects_become_tags_with_slashes():
    text = written({"step": 1, "train": {"loss": 0.5, "top": {"1": 0.25}}})
    assert poll(read, text).curves() == {"train/loss": [(1, 0.5)], "train/top/1": [(1, 0.25)]}


@pytest.mark.parametrize(
    ("given_time", "time"),
    [(1.5e9, 1.5e9), (15, 15), ("2020-01-01T00:00:00Z", 1577836800), (1e300, NOW), ("soon", NOW)],
)
def test_a_line_may_give_its_time(given_time, time):
    polled = poll(read, written({"step": 1, "time": given_time, "loss": 1.0}))
    assert polled.points == {Key("loss"): [(1, time, "1.0")]}


def test_without_a_step_each_tag_is_counted():
    records = [{"loss": 1}, {"loss": 1, "acc": 1}, {"loss": 1}]
    assert (steps(records), steps(records, "acc")) == ([1, 2, 3], [1])


def test_steps_run_on_across_epochs_and_rounds_for_each_node():
    records = [
        {"node": node, "round": round_, "epoch": epoch, "iteration": iteration, "loss": 1}
        for round_, epoch in [(0, 1), (0, 2), (1, 1)]
        for iteration in (1, 10, 20)
        for node in ("a", 7)
    ]
    expected = [1, 10, 20, 21, 30, 40, 41, 50, 60]
    assert steps(records, ("loss", "a")) == steps(records, ("loss", "7")) == expected


@pytest.mark.parametrize(
    ("names", "counters", "expected"),
    [
        (("round", "iteration"), [(0, 0), (0, 1), (1, 0), (1, 1)], [0, 1, 2, 3]),
        (("epoch", "iteration"), [(1, 10), (1, 20), (2, 30)], [10, 20, 30]),
        (("round", "epoch"), [(1, 1), (1, 2), (2, 1), (2, 2)], [1, 2, 3, 4]),
        (("round",), [(3,), (3,), (4,)], [3, 4, 5]),
        (("epoch", "step"), [(1, 7), (2, 7)], [7, 14]),
    ],
)
def test_any_of_the_counters_may_stand_for_the_step(names, counters, expected):
    assert steps([dict(zip(names, row, strict=True), loss=1) for row in counters]) == expected


@pytest.mark.parametrize(
    "line",
    ["loss=1", "[1]", '{"step": 1.5, "a": 1}', '{"node": [], "a": 1}', '{"a":' * 9000, "1" * 70000],
    ids=lambda line: line[:20],
)
def test_a_bad_line_is_skipped_with_one_warning_that_names_it(line):
    polled = poll(read, f'{{"a": 1}}\n\n{line}\n{line}\n{{"a": 2}}', every=5000)
    assert polled.curves() == {"a": [(1, 1), (2, 2)]}
    assert [warning[:7] for warning in polled.warnings] == ["Line 3 "]


def test_an_endless_line_is_consumed_and_not_kept():
    reading = read(b"x" * 10**6, {}, now=NOW, final=False)
    assert reading.consumed == 10**6
    assert len(json.dumps(reading.state)) < 2 * MAX_LINE_BYTES


def test_the_first_tags_are_kept_and_go_on_growing():
    text = written(
        *({"step": 1, f"t{n}": 1.0} for n in range(MAX_TAGS + 50)), {"step": 2, "t0": 2.0}
    )
    polled = poll(read, text, [0.5, 0.99])
    assert list(polled.curves()) == [f"t{n}" for n in range(MAX_TAGS)]
    assert polled.curves()["t0"] == [(1, 1), (2, 2)]
    assert len(polled.warnings) == 1


def test_awkward_tags_become_valid_text_and_stay_apart():
    tags = poll(read, written({"a\0\ud800": 1, "x" * 300 + "1": 1, "x" * 300 + "2": 1})).curves()
    assert [len(tag) for tag in tags] == [3, MAX_TAG_LENGTH, MAX_TAG_LENGTH]
    assert "a\ufffd\ufffd" in tags


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_from_windows_read_the_same(encoding):
    data = '{"step": 1, "a": 2}\r\n'.encode(encoding)
    assert poll(read, data, every=1).curves() == {"a": [(1, 2)]}


_names = st.sampled_from(["step", "time", "node", "round", "epoch", "iteration", "a"]) | st.text()
_values = st.recursive(
    st.none() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.dictionaries(_names, inner, max_size=3),
    max_leaves=3,
)


@seeded
@given(st.lists(st.binary() | st.dictionaries(_names, _values).map(written).map(str.encode)), cuts)
def test_any_bytes_give_the_same_points_wherever_they_are_cut(pieces, fractions):
    assert poll(read, b"".join(pieces), fractions) == poll(read, b"".join(pieces))


@pytest.mark.parametrize("every", [None, 997, 50000])
def test_a_long_line_gives_its_numbers(every):
    record = {"note": 'a\\"}' * 20000, "rows": [[{"a": "]"}, 0.5]] * 2000, "val": {"loss": 0.25}}
    polled = poll(read, written(record | {"step": 7}, {"step": 8, "a": 1}), every=every)
    assert (polled.curves(), polled.warnings) == ({"val/loss": [(7, 0.25)], "a": [(8, 1)]}, [])


def test_a_long_line_that_is_torn_gives_nothing():
    polled = poll(read, written({"a": 1, "b": "x" * 70000, "loss": 0.25})[:-3], every=9000)
    assert (polled.points, len(polled.warnings)) == ({}, 1)


@pytest.mark.parametrize("width", [5, 50])
def test_tags_with_priority_are_kept_beyond_the_cap(width):
    record = {f"loss{n:0{width}}": 1 for n in range(2 * MAX_TAGS + 9)} | {"val": 2, "step": 3}
    found = poll(read, written(record), priority=lambda tag: 1 + (tag == "val")).curves()
    assert (len(found), found["val"]) == (2 * MAX_TAGS + 1, [(3, 2)])


@pytest.mark.parametrize(
    "odd",
    [
        '{"step": 700, "time": 5.5, "epoch": 2, "loss": 0.5, "n": 18446744073709551615}',
        '{"step": 700, "time": 5.5, "epoch": 2, "loss": NaN, "n": 1}',
        '{"step": 700, "time": 5.5, "epoch": 2, "loss": true, "n": "3"}',
        '{"step": 700, "time": 5.5, "epoch": 2, "loss": {"a": 1}, "n": null}',
        '{"step": 700, "time": 5.5, "epoch": 2, "loss": 0.5, "node": 1}',
        '{"step": 700, "time": 1e12, "epoch": 2, "loss": 0.5, "n": 1}',
        '{"step": 700.5, "time": 5.5, "epoch": 2, "loss": 0.5, "n": 1}',
        '{"step": 700, "time": 5.5, "epoch": 2.5, "loss": 0.5, "n": 1}',
        '{"step": 700, "time": 5.5, "epoch": 2, "loss": 0.5, "n": 1, "more": 2}',
        "[1, 2, 3, 4, 5]",
        "",
    ],
)
def test_many_lines_at_once_give_what_they_give_a_few_at_a_time(odd):
    lines = [
        json.dumps({"step": n % 300, "time": n + 0.5, "epoch": n // 300, "loss": n / 7, "n": n})
        for n in range(1600)
    ]
    lines[700] = odd
    text = "\n".join(lines) + "\n"
    at_once, slowly = poll(read, text), poll(read, text, every=1500)
    assert (at_once, at_once.warnings) == (slowly, slowly.warnings)
    assert at_once.curves()["loss"][:700] == [(n, n / 7) for n in range(700)]

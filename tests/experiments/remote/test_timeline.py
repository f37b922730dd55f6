import ast
import json
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from experiments.readers.timeline import parse_summary
from experiments.remote import timeline
from tests.experiments.readers.polling import cuts, seeded
from tests.services import wait_for

REAL = (Path(__file__).with_name("recorded") / "timeline-running.json").read_bytes()


@pytest.fixture(scope="module")
def summarise(tmp_path_factory):
    path = tmp_path_factory.mktemp("timeline") / "timeline.json"

    def summarise(*versions):
        """The summary of a file that is read as it goes through these versions."""
        reader = timeline.Timeline(str(path))
        for version in versions:
            path.write_bytes(version)
            reader.read()
        summary = parse_summary(json.dumps(reader.totals.summary()).encode())
        assert summary is not None
        return summary

    return summarise


def old_style(events):
    return ("[\n" + "".join(json.dumps(event) + ",\n" for event in events)).encode()


def event(kind, pid, seconds, name=None):
    return {"ph": kind, "pid": pid, "ts": seconds * 10**6} | ({"name": name} if name else {})


def test_it_is_written_for_python_3_5():
    tree = ast.parse(Path(timeline.__file__).read_text(), feature_version=(3, 5))
    assert not any(isinstance(node, ast.JoinedStr | ast.AnnAssign) for node in ast.walk(tree))


def test_fused_tensors_are_counted_once(summarise):
    events = [{"ph": "M", "pid": 2, "name": "process_name", "args": {"name": "bias"}}]
    events += [event("B", 2, 1, "NEGOTIATE_ALLREDUCE"), event("B", 1, 2, "NEGOTIATE_ALLREDUCE")]
    for step in [("X", 2, "0"), ("X", 3, "1"), ("E", 3), ("B", 3, "ALLREDUCE")]:
        events += [event(step[0], pid, *step[1:]) for pid in (1, 2)]
    for step in [("B", 4, "MPI_ALLREDUCE"), ("E", 7), ("E", 8)]:
        events += [event(step[0], pid, *step[1:]) for pid in (1, 2)]
    assert summarise(old_style(events)) == {
        "version": 1,
        "seconds": 8,
        "events": 17,
        "cycles": 0,
        "negotiation": {"NEGOTIATE_ALLREDUCE": 2},
        "operations": {"ALLREDUCE": 5},
        "activities": {"MPI_ALLREDUCE": 3},
        "tensors": [
            {"name": "bias", "seconds": 5, "negotiation": 2, "count": 1},
            {"name": "tensor 1", "seconds": 5, "negotiation": 1, "count": 1},
        ],
        "last_ranks": {"1": 2},
    }


def test_a_real_timeline_reads_the_same_in_both_generations(summarise):
    summary = summarise(REAL)
    assert (summary["events"], summary["cycles"]) == (946, REAL.count(b"CYCLE_START"))
    assert 0 < summary["activities"]["MPI_ALLREDUCE"] < summary["operations"]["ALLREDUCE"]
    assert summarise(old_style(json.loads(REAL))) == summary


@seeded
@given(cuts)
def test_a_growing_file_gives_the_same_summary_wherever_it_is_read(summarise, fractions):
    versions = [REAL[: int(fraction * len(REAL))] for fraction in sorted(fractions)]
    assert summarise(*versions, REAL) == summarise(REAL)


def test_a_closing_bracket_may_be_overwritten_or_left_behind(summarise):
    end = REAL.index(b"},{", 9000) + 1
    stray = REAL[:end] + b"]" + REAL[end + 1 :]
    assert summarise(REAL[:end] + b"]", REAL) == summarise(stray) == summarise(REAL)


def test_a_cut_event_is_left_out(summarise):
    assert summarise(REAL[:-9])["events"] == 945
    assert summarise(REAL.replace(b'"ts": 269, "s": "g"}', b'"t'))["events"] == 945


def test_a_file_that_is_started_afresh_is_summarised_afresh(summarise):
    assert summarise(REAL, REAL[:5000]) == summarise(REAL[:5000])
    assert summarise(REAL[:5000].replace(b"1798", b"1797"), REAL) == summarise(REAL)


def test_endless_tensors_take_bounded_memory_and_the_slowest_survives(monkeypatch):
    monkeypatch.setattr(timeline, "MAX_TENSORS", 50)
    totals = timeline.Totals()
    for pid in range(1, 500):
        totals.add(event("B", pid, 10 * pid, f"OPERATION_{pid}"))
        totals.add(event("E", pid, 10 * pid + (9 if pid == 3 else 1)))
    summary = totals.summary()
    assert len(totals.tensors) <= 50
    assert (summary["tensors"][0]["name"], len(summary["tensors"])) == ("tensor 3", 20)
    assert (len(summary["operations"]), sum(summary["operations"].values())) == (100, 507)


_fields = (
    st.sampled_from(["B", "E", "X", "process_name", 1]) | st.floats() | st.text() | st.just({})
)
_events = st.dictionaries(st.sampled_from(["ph", "pid", "ts", "name", "args"]), _fields)


@seeded
@given(st.lists(st.binary() | _events.map(lambda fields: json.dumps(fields).encode())))
def test_any_bytes_give_a_valid_summary(summarise, pieces):
    data = b",".join(pieces)
    assert summarise(data)["events"] <= data.count(b"{")


def test_following_waits_for_the_file_and_finishes_on_sigterm(tmp_path, summarise):
    source, target = tmp_path / "timeline.json", tmp_path / "summary.json"
    command = [sys.executable, "-I", timeline.__file__, source, target, "--follow", "0.05"]
    with subprocess.Popen(command) as process:
        try:
            wait_for(target.exists, "an empty summary")
            source.write_bytes(REAL[:9000])
            wait_for(lambda: parse_summary(target.read_bytes())["events"], "a first summary")
            with source.open("ab") as file:
                file.write(REAL[9000:])
        finally:
            process.terminate()
    assert process.returncode == 0
    assert parse_summary(target.read_bytes()) == summarise(REAL)
    assert sorted(tmp_path.iterdir()) == [target, source]


@pytest.mark.parametrize(
    "change",
    [
        {"version": 2},
        {"seconds": float("nan")},
        {"events": "3"},
        {"operations": {"a": -1}},
        {"tensors": [{"name": "a"}]},
        {"last_ranks": {"<b>": 1}},
        {"padding": " " * 2**20},
    ],
    ids=lambda change: next(iter(change)),
)
def test_a_summary_that_is_not_ours_is_refused(summarise, change):
    assert parse_summary(json.dumps(summarise(REAL) | change).encode()) is None


@pytest.mark.parametrize("data", [b"", b"[]", b"\xff", b"[" * 99999], ids=len)
def test_what_is_no_summary_at_all_is_refused(data):
    assert parse_summary(data) is None

import json
import struct
import zlib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from experiments.readers.trackers import wandb, wandb_log
from tests.experiments.readers.polling import NOW, cuts, poll, seeded

RECORDED = Path(__file__).parent / "recorded"
PLAIN, AXES, RESUMED = (
    (RECORDED / f"{it}.wandb").read_bytes() for it in ("plain", "axes", "resumed")
)


def run_file(*records):
    """Short records, given as fields of the protobuf message."""
    data = b":W&B\xe1\xbe\0"
    for record in records:
        typed = b"\1" + wandb_log._record_class()(**record).SerializeToString()
        data += struct.pack("<IH", zlib.crc32(typed), len(typed) - 1) + typed
    return data


def logged(step, **row):
    """As W&B wrote it before it had `nested_key` and `step`."""
    items = row | {"_step": step}
    return {
        "history": {
            "item": [
                {"key": k.encode(), "value_json": json.dumps(v).encode()} for k, v in items.items()
            ]
        }
    }


BY_EPOCH = {"metric": {"glob_name": b"*", "step_metric": b"epoch"}}


def test_numbers_are_read_with_their_steps_and_media_are_not():
    polled = poll(wandb.read, PLAIN)
    assert polled.curves() == {
        "loss": [(0, 1), (1, 0.5), (2, 1 / 3), (10, 0.125), (11, "nan"), (12, "inf")],
        "val.acc": [(0, 0), (1, 0.25), (2, 0.5)],
        "count": [(10, -3)],
        "test_acc": [(11, 0.75)],
    }
    assert polled.warnings == []
    assert NOW not in {time for rows in polled.points.values() for _, time, _ in rows}


def test_the_config_is_flat_and_has_its_latest_values():
    assert wandb.read(PLAIN, {}, now=NOW, final=True).settings == {
        "lr": 0.02,
        "model.name": "mlp",
        "model.layers": "[8, 4]",
        "amp": True,
        "note": None,
        "seed": 7,
    }


def test_defined_axes_give_the_steps():
    assert poll(wandb.read, AXES).curves() == {
        "train/loss": [(100, 1), (200, 0.5), (300, 1 / 3), (400, 0.25)],
        "val/acc": [(1, 0.25), (2, 0.5)],
        "lr": [(3, 0.5), (7, 0.5)],
    }


def test_an_axis_of_fractions_gives_way_to_the_runs_own_step():
    rows = (logged(n, epoch=n / 2, loss=n) for n in range(4))
    polled = poll(wandb.read, run_file(BY_EPOCH, *rows))
    assert polled.curves() == {"loss": [(0, 0), (1, 1), (2, 2), (3, 3)]}
    assert "epoch is not a whole number" in polled.warnings[0]


def test_an_axis_that_is_defined_late_does_not_turn_the_curve_back():
    data = run_file(logged(50, epoch=1, loss=1), BY_EPOCH, logged(100, epoch=2, loss=0.5))
    assert poll(wandb.read, data).curves() == {"loss": [(50, 1), (100, 0.5)]}


def test_older_and_typed_records_are_read():
    old = logged(4, val={"acc": 0.5}, image={"_type": "image-file", "width": 28})
    typed = {
        "item": [{"key": b"a", "number": 0.0}, {"key": b"b", "integer": -2}],
        "step": {"num": 5},
    }
    curves = poll(wandb.read, run_file(old, {"history": typed})).curves()
    assert curves == {"val.acc": [(4, 0.5)], "a": [(5, 0)], "b": [(5, -2)]}


def test_a_resumed_run_goes_on_from_the_file_before():
    state = wandb.continued_state(poll(wandb.read, PLAIN).state)

    def steps(data):
        (points,) = wandb.read(data, state, now=NOW, final=True).points.values()
        return points["step"].tolist()

    assert steps(RESUMED) == [13, 14]
    assert steps(run_file(logged(11, loss=1))) == [11]
    explicit = {"telemetry": {"feature": {"set_step_log": True}}}
    assert steps(run_file(explicit, logged(0, loss=1))) == [0]


@pytest.mark.parametrize(
    ("epoch", "is_later_attempt", "step"), [(1, True, 0), (2, True, 2), (1, False, 2)]
)
def test_a_later_attempt_at_the_first_epoch_is_not_counted_on(epoch, is_later_attempt, step):
    before = run_file(logged(0, epoch=1, loss=3), logged(1, epoch=2, loss=2))
    state = wandb.continued_state(poll(wandb.read, before).state)
    state["is_later_attempt"] = is_later_attempt
    after = wandb.read(run_file(logged(0, epoch=epoch, loss=1)), state, now=NOW, final=True)
    assert [points["step"].tolist() for points in after.points.values()] == [[step]]


@pytest.mark.parametrize("data", [PLAIN, AXES], ids=["plain", "axes"])
@seeded
@given(fractions=cuts)
def test_the_points_are_the_same_wherever_a_poll_cuts(data, fractions):
    assert poll(wandb.read, data, fractions) == poll(wandb.read, data)


def test_a_byte_at_a_time():
    assert poll(wandb.read, AXES, every=1) == poll(wandb.read, AXES)


def test_a_corrupt_block_is_skipped_and_the_next_is_read():
    polled = poll(wandb.read, PLAIN[:100] + b"?" + PLAIN[101:], every=5000)
    assert polled.curves()["loss"] == [(11, "nan"), (12, "inf")]
    assert "corrupt" in polled.warnings[0]


def test_bytes_that_have_not_arrived_are_waited_for():
    first = wandb.read(AXES[:1500] + bytes(500), {}, now=NOW, final=False)
    rest = wandb.read(AXES[first.consumed :], first.state, now=NOW, final=True)
    assert sum(len(it) for one in (first, rest) for it in one.points.values()) == 8


def test_another_kind_of_file_is_refused():
    polled = poll(wandb.read, b"step,loss\n1,0.5\n", every=3)
    assert (polled.points, polled.warnings) == ({}, ["It is not a W&B run file, and is not read."])


@seeded
@given(st.integers(0, len(AXES)), st.binary(min_size=1, max_size=9))
def test_damage_never_gives_a_wrong_point(at, damage):
    whole = poll(wandb.read, AXES).curves()
    for tag, points in poll(wandb.read, AXES[:at] + damage + AXES[at:]).curves().items():
        assert points == whole[tag][: len(points)]


def test_a_summary_is_on_the_axis_of_the_curves_and_trainers_mean_loss_is_no_point():
    axis = {"metric": {"glob_name": b"*", "step_metric": b"train/global_step"}}
    totals = [{"key": key, "value_json": b"0.75"} for key in (b"train_loss", b"test_acc")]
    row = logged(0, **{"train/global_step": 500, "train/loss": 0.5})
    data = run_file(axis, row, {"summary": {"update": totals}})
    assert poll(wandb.read, data).curves() == {
        "train/loss": [(500, 0.5)],
        "test_acc": [(500, 0.75)],
    }

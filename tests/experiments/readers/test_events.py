import struct
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tensorboard.backend.event_processing.event_file_loader import EventFileLoader
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.util.tensor_util import make_ndarray, make_tensor_proto
from tensorboardX import SummaryWriter

from experiments.readers import bulk, events, framing
from experiments.readers.events import FILE_HEADER, frame, read, scalar_events
from experiments.readers.points import MAX_TAGS, POINT, Key
from tests.experiments.readers.polling import NOW, cuts, poll, seeded

RECORDED = Path(__file__).with_name("recorded")


def scalar(step, value=0.5, tag="loss", style="simple"):
    event = Event(step=step, wall_time=1e9)
    if style == "simple":
        event.summary.value.add(tag=tag, simple_value=value)
        return frame(event.SerializeToString())
    added = event.summary.value.add(tag=tag, tensor=make_tensor_proto(np.float32(value)))
    if style == "content":
        del added.tensor.float_val[:]
        added.tensor.tensor_content = struct.pack("<f", value)
    if style != "bare":
        added.metadata.plugin_data.plugin_name = "scalars"
    return frame(event.SerializeToString())


def steps(polled):
    return [step for step, _ in polled.curves()["loss"]]


def by_tensorboard(path):
    """What TensorBoard's own loader finds: scalars as `poll` gives them, and all else."""
    scalars, others, plugins = {}, [], {}
    for event in EventFileLoader(str(path)).Load():
        for value in event.summary.value:
            plugin = plugins.setdefault(value.tag, value.metadata.plugin_data.plugin_name)
            if plugin == "scalars":
                point = (event.step, event.wall_time, repr(float(make_ndarray(value.tensor))))
                scalars.setdefault(Key(value.tag), []).append(point)
            else:
                others.append((plugin, value.tag, event.step, value.tensor.SerializeToString()))
    return scalars, others


def assert_agrees_with_tensorboard(path, scratch):
    scalars, others = by_tensorboard(path)
    polled = poll(read, path.read_bytes())
    assert scalars
    assert (polled.points, polled.warnings) == (scalars, [])
    assert poll(read, path.read_bytes(), every=37) == polled
    (scratch / "kept").write_bytes(polled.records)
    assert by_tensorboard(scratch / "kept") == ({}, others)
    return {plugin for plugin, *_ in others}


@pytest.mark.parametrize("name", ["pytorch", "tensorflow2", "keras3-train", "keras3-validation"])
def test_recorded_files_read_as_tensorboard_reads_them(name, tmp_path):
    assert_agrees_with_tensorboard(RECORDED / f"{name}.tfevents", tmp_path)


def test_tensorboardx_files_read_as_tensorboard_reads_them(tmp_path):
    with SummaryWriter(str(tmp_path / "run")) as writer:
        for step in range(200):
            writer.add_scalar("train/loss", 1 / (step + 1), step)
        writer.add_histogram("weights", np.arange(9.0), 3)
        writer.add_image("picture", np.zeros((3, 2, 2)), 3)
        writer.add_text("note", "hello", 3)
    (path,) = (tmp_path / "run").iterdir()
    assert assert_agrees_with_tensorboard(path, tmp_path) == {"histograms", "images", "text"}


def test_tensorflow_1_names_the_plugin_once_and_uses_any_dtype():
    polled = poll(read, (RECORDED / "tensorflow1.tfevents").read_bytes(), every=50)
    tags = ["loss", "float64", "float16", "bfloat16", "int32", "int64"]
    assert polled.curves() == {tag: [(0, 4), (1, 2), (2, 0)] for tag in tags}
    assert polled.records.count(b"weights") == 3


def test_a_number_that_belongs_to_another_plugin_is_not_a_curve():
    first = Event(step=0)
    value = first.summary.value.add(tag="loss", tensor=make_tensor_proto(1.0))
    value.metadata.plugin_data.plugin_name = "mesh"
    polled = poll(read, frame(first.SerializeToString()) + scalar(1, style="bare"), every=9)
    assert (polled.points, polled.records.count(b"loss")) == ({}, 2)


_scalars = st.tuples(
    st.integers(0, 300) | st.integers(-(2**63), 2**63 - 1),
    st.floats(width=32),
    st.sampled_from(["a", "b", "é/x", "t" * 112, "t" * 130]),
    st.sampled_from(["simple", "listed", "content", "bare"]),
)


@seeded
@given(st.lists(_scalars, max_size=30), cuts)
def test_bulk_decoding_and_protobuf_agree(rows, fractions):
    rows = sorted(rows * 3, key=lambda row: row[0])
    records = [scalar(*row) for row in rows]
    expected = {}
    for step, value, tag, _ in rows:
        expected.setdefault(Key(tag), []).append((step, 1e9, repr(value)))
    alone = {}  # a single record is always left to protobuf
    for record in records:
        for key, points in poll(read, record).points.items():
            alone.setdefault(key, []).extend(points)
    assert poll(read, b"".join(records), fractions).points == alone == expected


@pytest.mark.parametrize("style", ["simple", "listed", "content"])
def test_usual_scalars_are_all_decoded_in_bulk(style):
    data = b"".join(scalar(step, style=style) for step in (0, 1, 200, 2**40))
    frames = framing.scan(data, {}, pytest.fail, final=True)
    assert bulk.decode(data, frames.starts, frames.ends).points["step"].tolist() == [
        0,
        1,
        200,
        2**40,
    ]


def test_tags_whose_hashes_collide_stay_apart(monkeypatch):
    monkeypatch.setattr(bulk, "_WEIGHTS", bulk._WEIGHTS * 0)
    data = b"".join(scalar(step, tag=tag) for step in range(1, 9) for tag in "ab"[: step % 2 + 1])
    curves = poll(read, data).curves()
    assert {tag: [step for step, _ in curves[tag]] for tag in curves} == {
        "a": [1, 2, 3, 4, 5, 6, 7, 8],
        "b": [1, 3, 5, 7],
    }


@pytest.mark.parametrize("hit", [{1}, {2, 3}, {1, 20, 30, 40}, set(range(1, 41))], ids=len)
def test_the_same_damage_to_several_records_of_one_read_does_not_cancel_out(hit):
    for index in range(12, len(scalar(1))):
        records = [bytearray(scalar(step)) for step in range(1, 43)]
        for step in hit:
            records[step - 1][index] ^= 4
        assert steps(poll(read, b"".join(records))) == sorted(set(range(1, 43)) - hit)


def test_a_cut_record_waits_until_the_file_has_ended():
    data = scalar(1) + scalar(2)[:-3]
    waiting = read(data, {}, now=NOW, final=False)
    assert (waiting.consumed, waiting.warnings) == (len(scalar(1)), ())
    assert f"byte {len(scalar(1))}" in poll(read, data).warnings[0]


def test_a_flipped_bit_anywhere_in_a_record_loses_only_that_record():
    record = scalar(2)
    for index in range(len(record)):
        damaged = record[:index] + bytes([record[index] ^ 4]) + record[index + 1 :]
        polled = poll(read, scalar(1) + damaged + scalar(3), every=20)
        assert (steps(polled), len(polled.warnings)) == ([1, 3], 1)


@pytest.mark.parametrize(
    "rubbish", [scalar(2)[:20], frame(bytes(9000))[:30], bytes(500), frame(b"\xff\xff")], ids=len
)
def test_reading_goes_on_after_rubbish(rubbish):
    polled = poll(read, scalar(1) + rubbish + scalar(3) + scalar(4), every=11)
    assert (steps(polled), len(polled.warnings)) == ([1, 3, 4], 1)


def test_a_record_too_large_for_one_read_is_skipped():
    data = scalar(1) + frame(scalar(2) + bytes(framing.MAX_RECORD_BYTES)) + scalar(3)
    assert read(data[:1000], {}, now=NOW, final=False).consumed == 1000
    polled = poll(read, data, every=2**20)
    assert steps(polled) == [1, 3]
    assert "over 6 MB" in polled.warnings[0]


def test_only_the_first_tags_are_kept():
    data = b"".join(scalar(1, tag=f"t{n}") for n in range(MAX_TAGS + 9)) + scalar(1, tag="late") * 5
    polled = poll(read, data, [0.3])
    assert list(polled.curves()) == [f"t{n}" for n in range(MAX_TAGS)]
    assert len(polled.warnings) == 1


_records = _scalars.map(lambda row: scalar(*row))
_damaged = st.tuples(_records, st.integers(0, 60)).map(lambda pair: pair[0][: pair[1]])
_altered = st.tuples(_records, st.integers(12, 36), st.binary(min_size=1, max_size=1)).map(
    lambda row: frame(row[0][12 : row[1]] + row[2] + row[0][row[1] + 1 : -4]) * 3
)


@seeded
@given(st.lists(_records | _damaged | _altered | st.binary() | st.binary().map(frame)), cuts)
def test_any_bytes_give_the_same_points_wherever_they_are_cut(pieces, fractions):
    data = b"".join(pieces)
    assert poll(read, data, fractions) == poll(read, data) == poll(read, data, every=29)


def test_tensorboard_reads_the_events_that_we_write(tmp_path):
    points = np.array([(0, 5.0, 0.0), (7, 6.0, np.nan), (9, 7.0, 1e300)], POINT)
    (tmp_path / "events").write_bytes(FILE_HEADER + scalar_events("a/b", points))
    assert by_tensorboard(tmp_path / "events") == (
        {Key("a/b"): [(0, 5.0, "0.0"), (7, 6.0, "nan"), (9, 7.0, "inf")]},
        [],
    )


@pytest.mark.parametrize("size", [16, 100, 1000])
def test_the_size_of_a_slice_changes_nothing(monkeypatch, size):
    recorded = (RECORDED / "pytorch.tfevents").read_bytes()
    data = recorded + b"junk" + recorded[:-3]
    whole = events.read(data, {}, now=1, final=True)
    monkeypatch.setattr(events, "SLICE", size)
    sliced = events.read(data, {}, now=1, final=True)
    assert replace(sliced, points={}) == replace(whole, points={})
    assert str(sliced.points) == str(whole.points) != "{}"

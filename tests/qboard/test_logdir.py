import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tensorboard.backend.event_processing.plugin_event_multiplexer import EventMultiplexer
from tensorboard.util.tensor_util import make_ndarray

from experiments.models import Run
from qboard import Client, Refused, logdir, mirror
from tests.factories.experiments import add_events, add_points, add_run, everything
from tests.services import wait_for


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def opened(directory):
    """What TensorBoard's own reader finds: {run: {tag: [(step, value)]}}."""
    reader = EventMultiplexer(size_guidance={"tensors": 0}).AddRunsFromDirectory(str(directory))
    return {
        name: {
            tag: [
                (it.step, make_ndarray(it.tensor_proto).tolist())
                for it in reader.Tensors(name, tag)
            ]
            for tag in tags["tensors"]
        }
        for name, tags in reader.Reload().Runs().items()
    }


def test_each_source_is_a_directory_that_tensorboard_reads(web, run, out, monkeypatch):
    monkeypatch.setattr(logdir, "_BYTES_AT_ONCE", 15_000)  # cuts records in two
    add_points(run, [0.5, math.inf], "hospital-a")
    add_points(run, [math.nan], "hospital-b")
    add_events(run, everything, "runs/train")
    assert web.qboard("logdir", run.pk, out).exit_code == 0
    found = opened(out)
    assert found.pop("hospital-a") == {"loss": [(0, 0.5), (1, math.inf)]}
    assert math.isnan(found.pop("hospital-b")["loss"][0][1])
    steps = {tag: [step for step, _ in values] for tag, values in found.pop("runs/train").items()}
    tags = ["accuracy", "weights", "digits", "notes/text_summary"]
    assert (steps, found) == ({tag: [0, 1, 2, 3, 4] for tag in tags}, {})


def test_a_second_call_appends_only_what_is_new(web, run, out):
    add_points(run, [1, 2], "train", steps=[0, 1])
    stream = add_events(run, lambda writer: everything(writer, [0]))
    web.qboard("logdir", run.pk, out)
    (file,) = out.glob("train/*")
    before = file.read_bytes()
    web.qboard("logdir", run.pk, out)
    assert file.read_bytes() == before

    file.write_bytes(before + b"left by an interrupted call")
    add_points(run, [3, 4], "train", steps=[1, 2])
    add_events(run, lambda writer: everything(writer, [1]), stream=stream)
    web.qboard("logdir", run.pk, out)
    assert file.read_bytes().startswith(before)
    found = opened(out)["train"]
    assert found["loss"] == [(0, 1), (1, 2), (1, 3), (2, 4)]
    assert [step for step, _ in found["digits"]] == [0, 1]


@pytest.mark.parametrize("again", [[7], [7, 8], [7, 8, 9]])
def test_steps_that_a_later_attempt_repeats_are_replaced(web, run, out, again):
    add_points(run, [1, 2, 3])
    web.qboard("logdir", run.pk, out)
    add_points(run, again, steps=range(1, len(again) + 1), attempt=2)
    web.qboard("logdir", run.pk, out)
    assert opened(out) == {"node1": {"loss": list(enumerate([1, *again]))}}


def test_follow_outlasts_a_restart_and_ends_with_the_run(web, run, out):
    def finish():
        add_points(run, [3])
        Run.objects.update(state="succeeded")

    steps = [lambda: add_points(run, [1, 2]), web.stop, web.start, finish]
    assert web.qboard("logdir", run.pk, out, "--follow", meanwhile=steps).exit_code == 0
    assert opened(out) == {"node1": {"loss": [(0, 1), (1, 2), (2, 3)]}}


def test_an_experiment_has_a_directory_for_each_run(web, run, out):
    add_points(run, [1])
    add_points(add_run(run.experiment, "lr/2"), [2])
    web.qboard("logdir", run.experiment_id, out, "--experiment")
    assert opened(out) == {"1-run-1/node1": {"loss": [(0, 1)]}, "2-lr_2/node1": {"loss": [(0, 2)]}}


def test_awkward_sources_stay_apart_and_inside_the_directory(web, run, out):
    sources = [".", "..", "../up", "/abs", "a:b", "a?b", "x" * 300, "a/tfevents", logdir.INDEX]
    for value, source in enumerate(sources):
        add_points(run, [value], source)
    assert web.qboard("logdir", run.pk, out).exit_code == 0
    assert sorted(it["loss"][0][1] for it in opened(out).values()) == list(range(len(sources)))


@settings(derandomize=True, deadline=None)
@given(st.text(st.sampled_from("./ -aé\0\\"), max_size=9) | st.text())
def test_a_safe_path_is_relative_and_never_leads_up(name):
    path = logdir.safe_path(name)
    assert not {"", ".", ".."} & set(path.split("/"))
    assert not {"\0", "\\"} & set(path)


def test_a_directory_of_another_run_and_an_unknown_run_are_refused(web, run, out):
    web.qboard("logdir", run.pk, out)
    other = web.qboard("logdir", add_run(run.experiment).pk, out)
    assert other.exit_code == 2
    assert f"holds run {run.pk}" in other.stderr
    assert web.qboard("logdir", 10**9, out / "new").exit_code == 1
    assert not (out / "new").exists()


def test_python_keeps_a_directory_up_to_date_in_the_background(web, run, out, monkeypatch):
    monkeypatch.setattr(mirror, "INTERVAL", 0.05)
    add_points(run, [1])
    with Client() as client:
        first = client.logdir(out, run=run.pk)
        assert opened(first) == {"node1": {"loss": [(0, 1)]}}
        second = client.logdir(out, run=run.pk)
        first.wait(0)  # a directory has one writer
        with pytest.raises(TimeoutError):
            second.wait(0)
        web.stop()
        add_points(run, [2])
        web.start()
        wait_for(lambda: len(opened(out)["node1"]["loss"]) == 2, "the second point")
        web.stop()
        add_points(run, [3])
        Run.objects.update(state="succeeded")
        web.start()
        second.wait()
    assert opened(out) == {"node1": {"loss": [(0, 1), (1, 2), (2, 3)]}}


def test_what_ends_the_background_thread_is_raised_by_wait(web, run, out, owner, monkeypatch):
    monkeypatch.setattr(mirror, "INTERVAL", 0.05)
    with Client() as client:
        live = client.logdir(out, experiment=run.experiment_id)
        web.stop()
        owner.is_active = False
        owner.save()
        web.start()
        with pytest.raises(Refused, match="refused the token"):
            live.wait()

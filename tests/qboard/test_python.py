import math
import sys

import numpy as np
import pytest

import qboard
from experiments.models import Experiment, Run
from tests.factories import usage
from tests.factories.experiments import add_points


@pytest.fixture
def client(web):
    with qboard.Client() as client:
        yield client


def test_a_mapping_is_submitted_unchanged_and_its_clone_too(client, file, monkeypatch):
    monkeypatch.chdir(file.parent)
    spec = {"name": "a", "cluster": "local", "command": "ls", "code": {"upload": "src"}}
    first = client.submit(spec, {"params.n": np.int64(3), "params.sizes": np.arange(2)})
    assert (spec["code"], "params" in spec) == ({"upload": "src"}, False)
    client.submit(client.request("GET", f"experiments/{first['id']}/clone/")["document"])
    assert [run.params for run in Run.objects.all()] == [{"n": 3, "sizes": [0, 1]}] * 2
    assert len({it.upload for it in Experiment.objects.all()}) == 1
    for wrong, cause in [(spec | {"name": object()}, "JSON"), ("no.yaml", "cannot read no.yaml")]:
        with pytest.raises(qboard.Invalid, match=cause):
            client.submit(wrong)


def test_wait_returns_the_end_or_times_out(web, client, run):
    with pytest.raises(TimeoutError, match="has not ended"):
        client.wait(run.experiment_id, timeout=0)
    web.meanwhile([web.stop, web.start, lambda: Experiment.objects.update(state="failed")])
    assert client.wait({"id": run.experiment_id})["state"] == "failed"


def test_the_actions_take_the_whole_or_some_runs(client, submit):
    experiment = submit(
        "echo {{x}}",
        search={
            "method": "random",
            "space": {"x": list(range(9))},
            "max_budget": 3,
            "design_size": 3,
        },
    ).pk
    first = client.runs(experiment)[0]
    assert client.pause(experiment)["state"] == "paused"
    assert client.resume(experiment)["state"] != "paused"
    assert client.cancel(experiment, [])["run_counts"]["cancelled"] == 0
    assert client.cancel(experiment, [first])["run_counts"]["cancelled"] == 1
    assert client.rerun(experiment, [np.int64(first["id"])])["run_counts"]["cancelled"] == 0
    assert client.extend(experiment, 2)["budget"] == 5
    with pytest.raises(qboard.Refused) as refusal:
        client.run(10**9)
    assert refusal.value.status == 404
    with pytest.raises(qboard.Invalid, match="Expected an id"):
        client.cancel("1/../2")


def test_metrics_are_arrays_with_their_non_finite_values(client, run):
    add_points(run, [0.5, math.nan, -math.inf], rank=1)
    add_points(run, range(2000), tag="long")
    (loss,) = client.metrics(run.pk, "loss")
    np.testing.assert_array_equal(loss.values, [0.5, math.nan, -math.inf])
    assert (loss.steps.tolist(), loss.steps.dtype, loss.rank) == ([0, 1, 2], np.int64, 1)
    assert sorted(len(it.values) for it in client.metrics(run.pk)) == [3, 2000]


def test_a_dataframe_has_typed_parameters_and_last_metrics(client, sweep, monkeypatch):
    slow, fast, wild = sweep.runs.all()
    add_points(slow, [2, 0.5])
    add_points(wild, [1, -math.inf])
    table = client.dataframe(sweep.pk)
    assert table.index.tolist() == [fast.pk, slow.pk, wild.pk]
    np.testing.assert_array_equal(table["objective"], [0.25, 0.5, math.nan])
    np.testing.assert_array_equal(table["metrics.loss"], [math.nan, 0.5, -math.inf])
    assert table["params.lr"].tolist() == [0.1, 0.001, 10]
    assert table.loc[slow.pk, "params.net"] == [8, 8]
    assert client.dataframe(sweep.pk, q="lr>99").empty
    measured = usage.add_run(sweep, 60, n1={"cores": 4})
    used = client.dataframe(sweep.pk)["usage.cpu_seconds"]
    assert used.dropna().to_dict() == {measured.pk: 240}

    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(ImportError, match="pip install pandas"):
        client.dataframe(sweep.pk)

"""CANDLE's two workflows, from the shipped examples, over SSH on the real test Slurm."""

import json
from pathlib import Path

import pytest

from experiments.metrics import store
from experiments.spec.documents import load
from tests.experiments.engine.multi_run import directory, states, verdict

EXAMPLES = Path(__file__).parents[3] / "examples/candle"
PACKING = [{}, {"pack": {"nodes": 2, "walltime": "30m", "runs_per_node": 2}}]


@pytest.fixture(params=PACKING, ids=["unpacked", "packed"])
def example(request, submit, connect, slurm):
    def example(name):
        connect(slurm)
        document = load(EXAMPLES / name) | {"cluster": "slurm"} | request.param
        return submit(files={"spiral.py": (EXAMPLES / "spiral.py").read_text()}, **document)

    return example


@pytest.mark.service
@pytest.mark.slow
def test_the_plan_leaves_what_candle_would(example, drive, slurm):
    experiment = example("plan.yaml")
    drive()
    assert (verdict(experiment), states(experiment)) == (("succeeded", ""), {"succeeded": 4})
    assert experiment.jobs.count() == (1 if experiment.spec.pack else 4)
    root = directory(experiment)
    assert experiment.jobs.filter(scheduler_id=(root / "jobid.txt").read_text().strip()).exists()
    assert json.loads((root / "experiment.json").read_text())["candle"]["script"] == "spiral"
    copied = [json.loads(line)["id"] for line in (root / "plan.txt").read_text().splitlines()]
    assert copied == ["short", "long", "wide", "tanh-sgd"]
    for run in experiment.runs.all():
        trial, epochs = root / "run" / run.label, run.params.get("epochs", 20)
        assert f"run {run.label} ended with exit code 0" in (root / "output.txt").read_text()
        assert f"Epoch {epochs}/{epochs}" in (trial / "model.log").read_text()
        assert float((trial / "result.txt").read_text()) == run.objective
        # Each epoch was both printed and returned, and is shown once.
        shown = [(s.tag, list(store.read(s)["value"])) for s in store.visible([run.pk])]
        assert sorted(shown) == sorted(json.loads((trial / "history.txt").read_text()).items())
        assert dict(shown)["val_loss"][epochs - 1 :] == [run.objective]
    assert "dense = [128, 64]" in (root / "run/wide/parameters.txt").read_text()


@pytest.mark.service
@pytest.mark.slow
def test_the_search_tries_25_of_its_45_points(example, drive, slurm):
    experiment = example("search.yaml")
    drive()
    assert (verdict(experiment), states(experiment)) == (("succeeded", ""), {"succeeded": 25})
    assert experiment.jobs.count() == (1 if experiment.spec.pack else 25)
    assert len({run.params_json for run in experiment.runs.all()}) == 25
    results = directory(experiment).glob("run/*/result.txt")
    objectives = sorted(run.objective for run in experiment.runs.all())
    assert sorted(float(path.read_text()) for path in results) == objectives


def test_a_model_that_only_prints_its_result_has_a_result_file(submit, drive):
    model = """\
def initialize_parameters():
    return {}
def run(params):
    print("IMPROVE_RESULT val_loss: 0.5")
    print("IMPROVE_RESULT val_loss: 3.25e-05")
    print("result: none yet")
"""
    experiment = submit(files={"model.py": model}, candle={"script": "model"})
    drive()
    result = directory(experiment) / "run/run-1/result.txt"
    assert float(result.read_text()) == experiment.runs.get().objective == 3.25e-05

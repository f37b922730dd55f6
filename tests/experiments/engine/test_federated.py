"""The federated example on the local cluster."""

import math

import pytest

from experiments.metrics import store
from tests.experiments.engine.live_runs import curves, submit_example

NODES = ["hospital-1", "hospital-2", "hospital-3"]


def test_each_node_has_its_own_curves_and_steps_run_on_across_rounds(submit, drive):
    experiments = [
        submit_example(submit, "federated", {"rounds": 4, "report": report})
        for report in ("events", "lines")
    ]
    drive()
    runs = [experiment.runs.get() for experiment in experiments]
    for run, kind in zip(runs, ("events", "lines"), strict=True):
        assert (run.state, run.warnings) == ("succeeded", [])
        assert sorted(store.visible([run.pk]).values_list("source", "node", "kind", "tag")) == [
            (node, node, kind, tag) for node in NODES for tag in ("loss", "val_loss")
        ]
        shown = curves(run)
        for node, batches in zip(NODES, (10, 15, 20), strict=True):
            assert [step for step, _ in shown[node, "loss"]] == list(range(5, 8 * batches + 1, 5))
            steps, losses = zip(*shown[node, "val_loss"], strict=True)
            assert steps == (1, 2, 3, 4)
            assert losses[-1] < losses[0] < math.log(2)
        last = [shown[node, "val_loss"][-1][1] for node in NODES]
        assert len(set(last)) == 3
        assert run.objective == pytest.approx(sum(last) / 3)
    assert runs[0].objective == pytest.approx(runs[1].objective, rel=1e-6)


def test_without_tensorboard_there_are_no_curves_but_the_same_objective(submit, drive):
    shown, *unshown = [
        submit_example(submit, "federated", {"rounds": 2, "report": report}, tensorboard=wanted)
        for report, wanted in (("lines", True), ("lines", False), ("events", False))
    ]
    drive()
    for experiment in unshown:
        run = experiment.runs.get()
        assert curves(run) == {}
        assert set(run.series.values_list("tag", flat=True)) == {"val_loss"}
        assert run.objective == pytest.approx(shown.runs.get().objective, rel=1e-6)

"""Plans on the local cluster, one job for each run."""

import os

import pytest

from experiments.errors import ActionError
from experiments.services import actions
from tests.cast import logs, turn
from tests.experiments.engine.multi_run import (
    GATE,
    SIGN,
    assert_each_attempt_ran_once,
    directory,
    ledger,
    release,
    rows,
    states,
    verdict,
)


def test_awkward_ids_are_labels_and_never_paths(submit, drive):
    labels = ["eval.WA.0", "../../out", "a/b", "a_b", "..", "-rf *", "$(touch x) 'é'"]
    plan = [{"id": label, "lr": 4e-5 * n} for n, label in enumerate(labels, 1)]
    experiment = submit("echo {{id}}; echo result: {{lr}}", plan=plan)
    drive()
    root = directory(experiment)
    runs = list(experiment.runs.all())
    assert [logs(run)[0].splitlines()[0] for run in runs] == labels
    assert [(run.label, run.objective) for run in runs] == [(r["id"], r["lr"]) for r in plan]
    links = {link.name: link.resolve() for link in (root / "run").iterdir()}
    assert sorted(links.values()) == [root / str(run.number) / "1" for run in runs]
    assert {"eval.WA.0", "a_b"} < links.keys()
    assert os.listdir(root.parent) == [root.name]


def test_max_concurrent_holds_runs_back_and_one_can_be_cancelled(submit, drive, owner):
    experiment = submit(SIGN + GATE, plan=rows("a", "b", "c", "d"), max_concurrent=2)
    drive(lambda: states(experiment)["running"] == 2 and len(ledger(experiment)) == 2)
    assert states(experiment)["waiting"] == 2
    assert "at most 2" in experiment.runs.get(label="c").message
    for label in "ac":
        actions.cancel_run(experiment.runs.get(label=label), owner)
    drive(lambda: experiment.runs.get(label="d").state == "running")
    release(experiment)
    drive()
    assert [run.state for run in experiment.runs.all()] == ["cancelled", "succeeded"] * 2
    assert verdict(experiment) == ("succeeded", "")
    assert_each_attempt_ran_once(experiment)


def test_one_failure_fails_the_plan_and_only_that_run_is_rerun(submit, drive, owner):
    command = SIGN + 'if [ {{id}} = b ] && mkdir "$QBOARD_CHECKPOINT_DIR/once"; then exit 3; fi'
    experiment = submit(command, plan=rows("a", "b", "c"))
    drive()
    assert verdict(experiment) == ("failed", "exit_code")
    assert experiment.message.startswith("1 of 3 runs failed. b: ")
    actions.rerun_failed(experiment, owner)
    drive()
    assert verdict(experiment) == ("succeeded", "")
    assert [run.attempts.count() for run in experiment.runs.all()] == [1, 2, 1]
    assert_each_attempt_ran_once(experiment)
    with pytest.raises(ActionError, match="No run has failed"):
        actions.rerun_failed(experiment, owner)


def test_a_pause_lets_runs_end_and_starts_no_more(submit, drive, owner):
    experiment = submit(GATE, plan=rows("a", "b"), max_concurrent=1)
    drive(lambda: states(experiment)["running"])
    actions.pause(experiment, owner)
    release(experiment)
    drive(lambda: not experiment.jobs.exclude(phase="closed").exists())
    turn()
    assert states(experiment) == {"succeeded": 1, "waiting": 1}
    assert verdict(experiment) == ("paused", "")
    actions.resume(experiment, owner)
    drive()
    assert states(experiment) == {"succeeded": 2}


@pytest.mark.parametrize(
    ("labels", "ending"), [("a", ("succeeded", "")), ("abc", ("failed", "budget"))]
)
def test_spent_node_hours_fail_only_a_plan_that_they_cut_short(submit, drive, labels, ending):
    experiment = submit("true", plan=rows(*labels), max_concurrent=1, max_node_hours=1e-9)
    drive()
    assert verdict(experiment) == ending
    assert states(experiment)["succeeded"] == 1

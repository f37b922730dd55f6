"""A rerun or an extension starts what was asked for, and no more."""

from experiments.services import actions
from tests.experiments.engine.multi_run import states

SEARCH = {
    "method": "random",
    "space": {"x": {"type": "int", "low": 1, "high": 1000}},
    "design_size": 3,
    "max_budget": 40,
}


def test_one_run_of_a_cancelled_search_is_rerun_alone(submit, drive, owner):
    experiment = submit("echo result: {{x}}", search=SEARCH)
    actions.cancel(experiment, owner)
    actions.rerun_failed(experiment, owner, [experiment.runs.first().pk])
    drive()
    assert states(experiment) == {"succeeded": 1, "cancelled": 2}

    actions.extend(experiment, owner, 1)
    drive()
    assert states(experiment) == {"succeeded": 2, "cancelled": 2}
    assert [run.predates_reopening for run in experiment.runs.all()] == [True, True, True, False]

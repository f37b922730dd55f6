"""Searches on the local cluster. Most are packed, which spares a login shell for each run."""

from datetime import timedelta
from itertools import pairwise

import pytest
from django.db.models import F

from experiments.errors import ActionError
from experiments.models import Job
from experiments.objective import standings
from experiments.services import actions, objective_changes
from tests.cast import turn
from tests.experiments.engine.multi_run import GATE, directory, release, states, verdict

PACKED = {"pack": {"nodes": 1, "walltime": "1h"}, "resources": {"walltime": "5m"}}
LINE = {"x": {"type": "int", "low": 1, "high": 1000}}
FEW = {"x": {"type": "int", "low": 1, "high": 6}}
SCORE = "x={{x}}; echo result: $(((x - 400) ** 2))"


@pytest.fixture
def search(submit):
    def search(command=SCORE, space=LINE, keys=PACKED, **settings):
        settings = {"space": space, "design_size": 3, "propose_points": 2, **settings}
        return submit(command, search=settings, **keys)

    return search


def points(experiment):
    return [run.params["x"] for run in experiment.runs.all()]


def test_the_tutorial_makes_25_different_runs_in_one_job(search, drive):
    space = {
        "batch_size": {"type": "categorical", "values": [32, 64, 128, 256, 512]},
        "activation": {"type": "categorical", "values": ["relu", "sigmoid", "tanh"]},
        "optimizer": {"type": "categorical", "values": ["adam", "sgd", "rmsprop"]},
        "epochs": {"type": "int", "low": 20, "high": 20},
    }
    command = "n={{batch_size}} text={{activation}}{{optimizer}}; echo result: $((n + ${#text}))"
    experiment = search(command, space, design_size=10, max_iterations=3, propose_points=5)
    drive()
    runs = list(experiment.runs.all())
    assert states(experiment) == {"succeeded": 25}
    assert len({run.params_json for run in runs}) == 25
    assert (verdict(experiment), experiment.jobs.count()) == (("succeeded", ""), 1)
    for start in (10, 15, 20):
        ends = [run.attempts.get().ended_at for run in runs[:start]]
        assert max(ends) < runs[start].started_at


@pytest.mark.parametrize("method", ["bayes", "genetic"])
def test_a_seed_repeats_a_search_and_max_budget_cuts_its_last_batch(search, drive, method):
    same, again = (search(method=method, max_budget=6, max_iterations=9, seed=1) for _ in "12")
    drive()
    assert points(same) == points(again)
    assert len(set(points(same))) == same.runs.count() == 6
    assert points(search(method=method, seed=2)) != points(same)[:3]


def test_a_search_is_extended_until_its_space_is_exhausted(search, drive, owner):
    experiment = search(space=FEW, max_budget=3)
    drive()
    actions.extend(experiment, owner, 50)
    drive()
    assert sorted(points(experiment)) == [1, 2, 3, 4, 5, 6]
    assert verdict(experiment) == ("succeeded", "")
    with pytest.raises(ActionError, match="Every point"):
        actions.extend(experiment, owner, 1)


def test_a_grid_runs_whole_even_with_no_objective(search, drive):
    experiment = search("echo {{x}}", FEW, PACKED | {"max_concurrent": 1}, method="grid")
    drive()
    assert (points(experiment), states(experiment)) == ([1, 2, 3, 4, 5, 6], {"succeeded": 6})
    assert verdict(experiment) == ("failed", "no_objective")


@pytest.mark.parametrize("keys", [{}, PACKED], ids=["unpacked", "packed"])
def test_an_asynchronous_search_refills_around_a_slow_run(search, drive, owner, keys):
    command = f"if [ $QBOARD_RUN_LABEL = run-1 ]; then {GATE} fi; {SCORE}"
    experiment = search(command, keys=keys | {"max_concurrent": 2}, asynchronous=True, max_budget=5)
    drive(lambda: states(experiment)["succeeded"] == 4)
    release(experiment)
    drive()
    assert states(experiment) == {"succeeded": 5}
    _, *others = (run.attempts.get() for run in experiment.runs.all())
    assert all(one.ended_at <= after.started_at for one, after in pairwise(others))


def test_a_paused_search_proposes_nothing(search, drive, owner):
    experiment = search(GATE + SCORE, max_budget=5)
    drive(lambda: states(experiment)["running"] == 3)
    actions.pause(experiment, owner)
    release(experiment)
    drive(lambda: experiment.jobs.get().phase == "closed")
    turn()
    assert states(experiment) == {"succeeded": 3}
    actions.resume(experiment, owner)
    drive()
    assert states(experiment) == {"succeeded": 5}


def test_the_objective_is_any_metric_last_or_best_min_or_max(submit, drive):
    lines = "".join(f'{{"step": {n}, "acc": {acc}}}\n' for n, acc in enumerate([1, 9, 5]))
    expected = {("min", "last"): 5, ("max", "last"): 5, ("min", "best"): 1, ("max", "best"): 9}
    made = {
        (goal, pick): submit(
            f"printf '{lines}' >>$QBOARD_METRICS; echo result: 7",
            objective={"metric": "acc", "goal": goal, "pick": pick},
        )
        for goal, pick in expected
    }
    drive()
    assert {key: one.runs.get().objective for key, one in made.items()} == expected


@pytest.mark.parametrize(("goal", "sign"), [("min", 1), ("max", -1)])
def test_a_restart_file_replaces_the_design_and_steers_to_the_goal(search, drive, goal, sign):
    known = range(50, 1000, 100)
    text = "y,x\n" + "".join(f"{sign * (x - 400) ** 2},{x}\n" for x in known)
    experiment = search(
        keys=PACKED | {"objective": {"goal": goal}},
        warm_start={"filename": "restart.csv", "text": text},
        propose_points=1,
        max_budget=1,
    )
    drive()
    assert 350 < points(experiment)[0] < 450


def test_a_warm_start_from_an_experiment_repeats_none_of_its_points(search, drive):
    first = search(space=FEW, max_budget=3)
    drive()
    second = search(space=FEW, warm_start=first.pk)
    drive()
    assert sorted(points(first) + points(second)) == [1, 2, 3, 4, 5, 6]
    assert verdict(second) == ("succeeded", "")
    third = search(
        space={"x": {"type": "categorical", "values": points(first)}}, warm_start=first.pk
    )
    drive()
    assert verdict(third) == ("failed", "halted")
    assert "covers the whole space" in third.message


@pytest.mark.parametrize("keys", [{}, PACKED], ids=["unpacked", "packed"])
def test_spent_node_hours_end_a_search_and_its_runs(search, drive, owner, keys):
    command = f"{SCORE}; [ $QBOARD_RUN_LABEL = run-1 ] || sleep 600"
    experiment = search(command, keys=keys | {"max_node_hours": 1})
    drive(lambda: states(experiment) == {"succeeded": 1, "running": 2})
    Job.objects.filter(ended_at=None).update(counted_to=F("counted_to") - timedelta(hours=1))
    drive()
    assert states(experiment) == {"succeeded": 1, "stopped": 2}
    assert verdict(experiment) == ("succeeded", "budget")
    with pytest.raises(ActionError, match="node-hours are spent"):
        actions.extend(experiment, owner, 1)


@pytest.mark.parametrize("keys", [{}, PACKED], ids=["unpacked", "packed"])
def test_a_search_halts_when_its_first_runs_crash_and_goes_on_once_fixed(
    search, drive, owner, keys
):
    command = f'cat "$QBOARD_EXPERIMENT_DIR/data" || exit; {SCORE}'
    experiment = search(command, keys=keys, max_budget=5)
    drive()
    assert (verdict(experiment), states(experiment)) == (("failed", "halted"), {"failed": 3})
    assert "No such file" in experiment.message
    (directory(experiment) / "data").touch()
    actions.rerun_failed(experiment, owner)
    drive()
    assert (verdict(experiment), states(experiment)) == (("succeeded", ""), {"succeeded": 5})


def test_extending_a_halted_search_tries_new_points(search, drive, owner):
    experiment = search(f"[ ${{QBOARD_RUN_LABEL#run-}} -gt 3 ] || exit; {SCORE}")
    drive()
    actions.extend(experiment, owner, 2)
    drive()
    assert states(experiment) == {"failed": 3, "succeeded": 2}


def test_a_method_that_breaks_halts_its_search(search, drive, monkeypatch, caplog):
    experiment = search()
    monkeypatch.setattr("experiments.search.suggest", lambda *_, **__: 1 / 0)
    monkeypatch.setattr("experiments.engine.steps.propose.log.disabled", True)
    drive()
    assert verdict(experiment) == ("succeeded", "halted")
    assert "division by zero" in experiment.message


@pytest.mark.parametrize(
    ("keys", "best"),
    [({}, min), (PACKED | {"objective": {"metric": "loss", "goal": "max"}}, max)],
    ids=["unpacked", "packed"],
)
def test_runs_that_are_far_behind_are_stopped_early(search, drive, keys, best):
    command = """printf '{"step": 1, "loss": %s}\\n' {{x}} >>$QBOARD_METRICS; """ + GATE
    experiment = search(command, keys=keys, early_stopping=True, max_budget=3)
    drive(lambda: states(experiment)["stopped"] == 2)
    release(experiment)
    drive()
    assert experiment.runs.get(state="succeeded").params["x"] == best(points(experiment))
    for run in experiment.runs.filter(state="stopped"):
        assert (run.reason, run.objective) == ("early_stop", run.params["x"])
        assert run.message.startswith("At step 1 it was behind")


def labels(experiment):
    return [run.label for run in experiment.runs.all()]


def test_each_point_gets_its_repeats_and_an_extension_adds_whole_points(search, drive, owner):
    command = "x={{x}} seed={{seed}}; echo result: $(((x - 400) ** 2 + seed))"
    experiment = search(command, keys=PACKED | {"repeats": 2}, design_size=2, max_budget=3)
    assert experiment.budget == 6
    drive()
    actions.extend(experiment, owner, 1)
    drive()
    assert labels(experiment) == [f"run-{n}-seed-{seed}" for n in (1, 2, 3, 4) for seed in (1, 2)]
    assert points(experiment)[::2] == points(experiment)[1::2]
    assert len(set(points(experiment))) == 4
    assert verdict(experiment) == ("succeeded", "")


def test_confirming_the_leaders_exposes_a_lucky_run(search, drive, owner):
    command = "x={{x}} seed={{seed}}; echo result: $((x == 3 ? (seed == 1 ? 0 : 50) : 10 * x))"
    space = {"x": {"type": "int", "low": 1, "high": 3}}
    experiment = search(command, space, method="random", max_budget=9, confirm=2)
    drive()
    assert verdict(experiment) == ("succeeded", "")
    runs = [(run.params["x"], run.params["seed"]) for run in experiment.runs.all()]
    assert sorted(runs[:3]) == [(1, 1), (2, 1), (3, 1)]
    assert runs[3:] == [(3, 2), (3, 3), (1, 2), (1, 3)]
    assert experiment.recommended_run.params["x"] == 1
    with pytest.raises(ActionError, match="Every point"):
        actions.extend(experiment, owner, 1)


def test_the_best_run_is_best_in_expectation_also_under_a_new_goal(
    search, drive, owner, django_capture_on_commit_callbacks
):
    command = "x={{x}}; echo result: $((x == 10 ? -20 : 3 * x + (x % 2 ? 15 : -15)))"
    experiment = search(command, {"x": {"type": "int", "low": 1, "high": 20}}, method="grid")
    drive()
    experiment.refresh_from_db()
    assert experiment.runs.order_by("score").first().params["x"] == 10
    assert standings.best_run(experiment).params["x"] <= 4
    with django_capture_on_commit_callbacks(execute=True):
        objective_changes.change(experiment, owner, {"goal": "max"})
    experiment.refresh_from_db()
    assert standings.best_run(experiment).params["x"] >= 17

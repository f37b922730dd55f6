"""A button does what it says, and is offered only where it would work."""

import pytest
from django.urls import reverse

from clusters.models import Request
from experiments import reasons
from experiments.errors import ActionError
from experiments.models import Experiment, Membership
from experiments.models.states import Reason
from experiments.services import actions, transitions
from tests.factories.experiments import add_experiment, add_run
from tests.factories.jobs import change

GRID = {"method": "grid", "space": {"x": {"type": "int", "low": 1, "high": 2}}}


@pytest.fixture
def page(client, owner):
    client.force_login(owner)
    return lambda experiment: client.get(experiment.get_absolute_url()).content.decode()


def states(experiment):
    return list(experiment.runs.values_list("state", flat=True))


def test_rerun_failed_leaves_out_runs_that_somebody_cancelled(submit, page, client, owner):
    experiment = submit("true", plan=[{"n": 1}, {"n": 2}])
    failed, cancelled = experiment.runs.all()
    actions.cancel_run(cancelled, owner)
    assert "Rerun failed" not in page(experiment)
    failed.move("failed", "exit_code", "Rank 0 exited with code 1.")
    transitions.update_state(experiment)
    assert "Start 1 run again? Runs that somebody cancelled stay cancelled." in page(experiment)
    assert "Exited with an error (1)" in page(experiment)
    for _ in range(2):
        client.post(reverse("experiment-rerun", args=[experiment.pk]))
        assert states(experiment) == ["waiting", "cancelled"]

    actions.cancel(experiment, owner)
    assert "Rerun cancelled" in page(experiment)
    actions.rerun_failed(experiment, owner)
    assert states(experiment) == ["waiting", "waiting"]


def test_ticked_runs_of_a_paused_experiment_resume_alone(submit, page, client, owner):
    experiment = submit("true", plan=[{"n": 1}, {"n": 2}, {"n": 3}])
    actions.pause(experiment, owner)
    ticked = experiment.runs.all()[1]
    client.post(reverse("experiment-runs-resume", args=[experiment.pk]), {"run": [ticked.pk]})
    assert change(experiment).state == "waiting"
    assert list(transitions.ready(experiment)) == [ticked]
    assert "Resume 2 paused runs" in page(experiment)
    actions.resume(experiment, owner)
    assert [run.reason for run in transitions.ready(experiment)] == ["", "", ""]


def test_a_grid_that_is_used_up_is_not_extended(submit, page, owner):
    whole = submit("echo {{x}}", search=GRID)
    assert 'id="extend"' not in page(whole)
    with pytest.raises(ActionError, match="Every point"):
        actions.extend(whole, owner, 1)
    assert 'id="extend"' in page(submit("echo {{x}}", search=GRID | {"max_budget": 1}))


def test_a_failed_deletion_keeps_the_choice_about_files(account, project, page, client):
    experiment = change(add_experiment(account, project), state="failed")
    address = reverse("experiment-delete", args=[experiment.pk])
    assert 'value="keep" checked' in client.get(address).content.decode()
    client.post(address, {"files": "delete"})
    Request.objects.update(state="failed", error="The cluster is unreachable.")
    text = client.get(address).content.decode()
    assert 'value="delete" checked' in text
    assert 'value="keep" checked' not in text


def test_someone_who_has_left_cannot_delete_or_move(account, project, owner, client):
    experiment = change(add_experiment(account, project), state="failed")
    change(owner, is_superuser=False)
    Membership.objects.filter(project=project).delete()
    client.force_login(owner)
    assert client.get(experiment.get_absolute_url()).status_code == 200
    for route, data in (("delete", {"files": "keep"}), ("move", {"project": "~owner"})):
        client.post(reverse(f"experiment-{route}", args=[experiment.pk]), data)
    for query in ("", "?files=delete"):
        assert client.delete(f"/api/v1/experiments/{experiment.pk}/{query}").status_code == 403
    assert change(experiment).project == project


def test_the_best_run_is_evaluated_in_one_action(account, project, page, client):
    keys = {"command": "train {{lr}}", "plan": [{"lr": 1}], "modules": ["torch"]}
    experiment = add_experiment(account, project, **keys)
    add_run(experiment, params={"lr": 1}, objective=0.9, state="succeeded")
    best = add_run(experiment, params={"lr": 2}, objective=0.1, state="succeeded")
    add_run(experiment, params={"lr": 3}, state="failed")
    change(experiment, state="failed")
    address = reverse("experiment-evaluate", args=[experiment.pk])
    assert address in page(experiment)
    refused = client.post(address, {"command": "test {{rl}}"}).content.decode()
    assert "{{rl}} is not a parameter" in refused
    assert "test {{rl}}</textarea>" in refused

    shown = client.post(address, {"command": "test {{lr}}"}, follow=True).content.decode()
    step = Experiment.objects.get(parent=experiment)
    run = step.runs.get()
    assert (run.input_run, run.params, step.spec.modules) == (best, {"lr": 2}, ["torch"])
    assert f'href="{best.get_absolute_url()}"' in shown
    assert "mnist: evaluate" in page(experiment)
    answer = client.post(f"/api/v1{address}", {"command": "true"}, "application/json")
    assert (answer.status_code, answer.json()["parent"]) == (201, experiment.pk)


def test_every_reason_has_words():
    assert [code for code in Reason.values if code not in reasons._WORDS] == []

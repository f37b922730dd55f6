"""Continuing a run from the command line, the client and the page."""

import pytest

import qboard
from experiments.models import Run
from tests.factories import jobs


@pytest.fixture
def finished(web, submit):
    params = {"epochs": 100, "model.lr": 0.1, "name": "10"}
    run = submit("train {{args}}", params=params, args="hydra", env={"KEY": "value"}).runs.get()
    attempt = jobs.started(run)
    Run.objects.update(state="succeeded", started_at=attempt.started_at)
    return run


def test_the_command_and_the_client_give_the_new_experiment(web, finished):
    made = web.json("continue", finished.pk, "--set", "params.epochs=200")
    assert (made["name"], made["spec"]["args"]) == ("test (continued)", "hydra")
    with qboard.Client() as client:
        [run] = client.runs(made)
        assert run["params"] == finished.params | {"epochs": 200}
        assert (run["continues"], made["spec"]["env"]) == (finished.pk, {"KEY": "value"})
        made = client.continue_run(finished.pk, {"params.model.lr": 0.5})
        assert client.runs(made)[0]["params"] == finished.params | {"model.lr": 0.5}
    assert web.qboard("continue", run["id"]).stderr == "It has not finished yet.\n"
    wrong = web.qboard("continue", finished.pk, "--set", "resources.walltime=soon")
    assert (wrong.exit_code, "resources.walltime" in wrong.stderr) == (2, True)
    assert Run.objects.count() == 3


def test_the_page_changes_only_what_was_typed(finished, client, owner):
    client.force_login(owner, "django.contrib.auth.backends.ModelBackend")
    address = f"/runs/{finished.pk}/continue/"
    assert f'href="{address}"' in client.get(finished.get_absolute_url()).text
    refused = client.post(address, {"params.epochs": "[200", "resources.walltime": "2h"}).text
    assert "params.epochs: " in refused
    assert 'value="2h"' in refused
    page = client.post(address, {"params.epochs": " 200", "resources.walltime": "2h"}, follow=True)
    run = Run.objects.get(continues=finished)
    assert run.params == finished.params | {"epochs": 200}
    assert run.experiment.spec.resources.walltime == 7200
    assert f">run {finished.pk}</a>" in page.text

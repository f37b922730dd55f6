import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from tests.experiments.board.stored import add_experiment, add_run, client_of, session_of


@pytest.fixture
def show(viewer):
    client = session_of(viewer)

    def show(runs=(), **query):
        response = client.get("/compare/", {"run": [getattr(it, "pk", it) for it in runs], **query})
        assert response.status_code == 200
        return response

    return show


def test_only_what_differs_is_listed(account, project, experiment, viewer):
    other = add_experiment(
        account, project, command="false", resources={"walltime": "2h"}, env={"KEY": "hush"}
    )
    first = add_run(experiment, params={"same": 1, "lr": 0.1, "kind": "1", "flag": True})
    second = add_run(other, params={"same": 1.0, "lr": 0.2, "kind": 1, "flag": 1, "new": None})
    response = client_of(viewer).get("/api/v1/comparison/", {"run": [second.pk, first.pk]})
    found = response.json()
    assert [run["id"] for run in found["runs"]] == [second.pk, first.pk]
    assert {row["name"]: row["values"] for row in found["parameters"]} == {
        "lr": ["0.2", "0.1"],
        "kind": ["1", '"1"'],
        "flag": ["1", "true"],
        "new": ["null", None],
    }
    assert found["same_parameters"] == 1
    assert {row["name"]: row["values"] for row in found["setup"]} == {
        "Command": ["false", "true"],
        "Walltime": ["02:00:00", None],
    }
    assert "hush" not in response.text


def test_a_hidden_run_looks_like_one_that_does_not_exist(experiment, secret, show):
    run = add_run(experiment)
    for other in (secret, 10**9, 10**30, "x", "²"):
        page = show([run, other, run]).text
        assert "Left out: 1 run that does not exist" in page
        assert "secret" not in page
        assert f"/compare/{run.pk}/tensorboard/" in page
    assert show(q="secret").context["candidates"] == []
    assert secret not in dict(show(q=secret.pk).context["candidates"])


def test_the_picker_finds_runs_by_every_word_or_by_id(account, project, experiment, show):
    chosen, wide = add_run(experiment, "wide-1"), add_run(experiment, "wide-2")
    other = add_run(add_experiment(account, project, name="cifar"), "wide")
    [(run, address)] = show([chosen], q="MNIST\0wide").context["candidates"]
    assert run == wide
    assert address.startswith(f"/compare/?run={chosen.pk}&run={wide.pk}&q=")
    assert other in dict(show(q=other.pk).context["candidates"])


def test_runs_beyond_the_limit_are_said_to_be_left_out(sweep, show):
    page = show(sweep([({}, 1)] * 102).runs.all())
    assert len(page.context["runs"]) == 100
    assert "the last 2 are left out" in page.text


def test_the_queries_do_not_grow_with_the_runs(account, project, show):
    runs = [add_run(add_experiment(account, project), params={"x": x}) for x in range(8)]
    show()
    counts = []
    for chosen in (runs[:2], runs[:7]):
        with CaptureQueriesContext(connection) as queries:
            show(chosen)
        counts.append(len(queries))
    assert counts[0] == counts[1] <= 12

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from clusters.models import Account
from experiments.models import Upload
from tests.factories.experiments import add_experiment, add_run, client_of, session_of
from tests.factories.jobs import change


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
        "Variable KEY": ["hidden value 1", None],
    }
    assert "hush" not in response.text


def differences(user, *experiments):
    runs = [add_run(it, f"r{it.runs.count()}").pk for it in experiments]
    found = client_of(user).get("/api/v1/comparison/", {"run": runs}).json()
    return {row["name"]: row["values"] for row in found["setup"]}


def test_uploads_are_compared_by_content_also_if_stored_without_a_hash(submit, owner):
    first = submit("true", {"a": "1", "b": "2"})
    Upload.objects.update(content_hash="")
    assert differences(owner, first, submit("true", {"b": "2", "a": "1"})) == {}
    assert list(differences(owner, first, submit("true", {"a": "2", "b": "1"}))) == ["Code"]


@pytest.mark.parametrize(
    ("hashes", "differs"), [("aa", False), ("ab", True), (("a", ""), True), (("", ""), True)]
)
def test_one_path_is_the_same_code_only_if_that_is_known(submit, owner, hashes, differs):
    pair = [change(submit("true", code={"path": "/p"}), code_hash=it * 64) for it in hashes]
    assert ("Code" in differences(owner, *pair)) == differs
    assert differences(owner, pair[1], pair[1]) == {}


def test_variables_differ_by_name_and_a_guess_is_never_confirmed(account, project, teammate):
    first, second = (add_experiment(account, project, env={"A": "x", "B": it}) for it in "12")
    expected = {"Variable B": ["hidden value 1", "hidden value 2"]}
    assert differences(teammate, first, second) == expected
    theirs = Account.objects.create(user=teammate, cluster=account.cluster, username="teammate")
    right, wrong = (
        change(add_experiment(account, project, env={"A": it}), account=theirs) for it in "xy"
    )
    assert differences(teammate, first, right) == differences(teammate, first, wrong)
    assert "not compared" in differences(teammate, first, right)["Variable A"][0]


def test_a_change_to_the_admins_environment_is_a_difference(account, submit, owner):
    account.cluster.environments.create(name="torch", is_default=True, container="/one.sif")
    first = submit("true")
    account.cluster.environments.update(container="/two.sif")
    found = differences(owner, first, submit("true"))
    assert list(found) == ["Environment's setup", "Container"]
    assert found["Container"] == ["/one.sif", "/two.sif"]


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

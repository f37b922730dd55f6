"""Every route, as everybody."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from drf_spectacular.generators import SchemaGenerator

from clusters.models import Account, Cluster
from experiments.models import Membership, Project, Stream
from tests.experiments.board.stored import (
    add_events,
    add_experiment,
    add_points,
    add_run,
    add_stream,
    client_of,
    everything,
    session_of,
)

pytestmark = pytest.mark.django_db

PEOPLE = ["outsider", "viewer", "teammate", "owner"]
ALL = (200, 200, 200, 200)
MEMBERS = (404, 200, 200, 200)
EDITORS = (404, 403, 200, 200)
SUBMITTER = (404, 403, 403, 200)
STATUSES = {
    **{f"GET {name}/": ALL for name in ("experiments", "runs", "jobs", "clusters", "accounts")},
    "GET projects/": ALL,
    "GET schema/": ALL,
    "GET clusters/{id}/": ALL,
    "GET accounts/{id}/": (404, 404, 404, 200),
    **{f"GET {name}/{{id}}/": MEMBERS for name in ("experiments", "runs", "jobs", "projects")},
    **{f"GET runs/{{id}}/{part}/": MEMBERS for part in ("metrics", "sources", "logs")},
    "GET runs/{id}/logs/{file}/": MEMBERS,
    "GET runs/{id}/records/{file}/": MEMBERS,
    "POST experiments/": (400, 400, 400, 400),
    "POST uploads/": (400, 400, 400, 400),
    "POST runs/{id}/cancel/": EDITORS,
    "POST experiments/{id}/cancel/": EDITORS,
    "POST experiments/{id}/pause/": EDITORS,
    "POST experiments/{id}/resume/": SUBMITTER,
    "POST experiments/{id}/extend/": SUBMITTER,
    "POST experiments/{id}/rerun/": SUBMITTER,
}


@pytest.fixture
def address(account, project):
    search = {"method": "random", "space": {"x": {"type": "float", "low": 0, "high": 1}}}
    experiment = add_experiment(account, project, search=search | {"max_budget": 5})
    experiment.state, experiment.budget = "paused", 5
    experiment.save()
    add_run(experiment, state="failed").attempts.update(is_open=False)
    run = add_run(experiment)
    log, records = add_stream(run, Stream.Kind.LOG, b"hello"), add_events(run, everything)
    rows = {"experiments": experiment, "runs": run, "jobs": log.job, "projects": project}
    rows |= {"accounts": account, "clusters": account.cluster}

    def address(route):
        row, file = rows.get(route.partition("/")[0], run), log if "logs" in route else records
        return "/api/v1/" + route.format(id=row.pk, file=file.pk)

    return address


def test_the_table_covers_the_schema_which_has_no_warnings(capsys):
    paths = SchemaGenerator().get_schema(public=True)["paths"]
    routes = {f"{verb.upper()} {path[8:]}" for path in paths for verb in paths[path]}
    assert routes == set(STATUSES)
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("route", STATUSES)
def test_each_person_gets_what_their_role_allows(request, address, route):
    method, path = route.split()
    people = [None, *map(request.getfixturevalue, PEOPLE)]
    body = '{"runs": 1}' if method == "POST" else ""
    answers = [
        client_of(user).generic(method, address(path), body, "application/json") for user in people
    ]
    assert [answer.status_code for answer in answers] == [401, *STATUSES[route]]
    for answer in answers:
        assert answer.status_code == 200 or answer.json().keys() == {"detail", "errors"}
    for other in ("PUT", "PATCH", "DELETE"):
        assert client_of(people[-1]).generic(other, address(path)).status_code == 405


def test_lists_hold_only_what_the_user_may_see(address, outsider, viewer):
    for name, count in {"experiments": 1, "runs": 2, "jobs": 2, "accounts": 0}.items():
        assert client_of(outsider).get(address(f"{name}/")).json()["count"] == 0
        assert client_of(viewer).get(address(f"{name}/")).json()["count"] == count
    assert [
        it["private"] for it in client_of(outsider).get(address("projects/")).json()["results"]
    ] == [True]


def test_a_file_of_another_run_is_not_found(account, project, owner, viewer):
    private = add_run(add_experiment(account, Project.private(owner)))
    log, records = add_stream(private, Stream.Kind.LOG, b"x"), add_events(private, everything)
    run = add_run(add_experiment(account, project))
    for part in (f"logs/{log.pk}", f"records/{records.pk}"):
        assert client_of(viewer).get(f"/api/v1/runs/{run.pk}/{part}/").status_code == 404
    query = {"series": private.series.first().pk}
    assert client_of(viewer).get(f"/api/v1/runs/{run.pk}/metrics/", query).json() == {"series": []}


def test_a_session_reads_but_writes_only_with_its_csrf_token(address, owner):
    web = session_of(owner)
    assert web.get(address("runs/")).status_code == 200
    assert web.post(address("experiments/{id}/cancel/")).status_code == 403


@pytest.mark.parametrize("header", ["Bearer", "Bearer abc", "Bearer \xff", "Bearer a b", "Basic a"])
def test_a_bad_token_gives_401(client, header):
    assert client.get("/api/v1/runs/", headers={"Authorization": header}).status_code == 401


def test_a_deactivated_user_gets_401(viewer):
    api = client_of(viewer)
    viewer.is_active = False
    viewer.save()
    assert api.get("/api/v1/runs/").status_code == 401


@pytest.mark.parametrize("value", ["%00", "9" * 30, "9" * 5000, "-1", "1e999", "nan", "%ff", ""])
def test_no_query_value_breaks_a_route(address, owner, value):
    api = client_of(owner)
    names = "experiment run state label name search ordering page page_size finished project"
    for route in ("experiments/", "runs/", "jobs/"):
        for name in names.split():
            assert api.get(f"{address(route)}?{name}={value}").status_code in (200, 400, 404)
        assert api.get(f"{address(route)}{value or 0}/").status_code == 404
    for route in ("metrics", "logs/{file}", "records/{file}"):
        for name in ("tag", "series", "points", "from", "to", "offset", "limit"):
            url = address(f"runs/{{id}}/{route}/")
            assert api.get(f"{url}?{name}={value}").status_code in (200, 400)


def test_queries_do_not_grow_with_rows(account, project, owner):
    api, followed = client_of(owner), add_run(add_experiment(account, project))
    routes = ["experiments", "runs", "jobs", "clusters", "accounts", "projects"]
    routes += [f"runs/{followed.pk}/{part}" for part in ("metrics", "sources", "logs")]

    def queries(name):
        add_run(add_experiment(account, project), objective=1.0)
        add_points(followed, [1], name)
        add_events(followed, everything, name + "/events")
        add_stream(followed, Stream.Kind.LOG)
        cluster = Cluster.objects.create(name=name, scheduler="slurm")
        Account.objects.create(user=owner, cluster=cluster, username=name)
        Membership.objects.create(user=owner, project=Project.objects.create(name=name))
        with CaptureQueriesContext(connection) as captured:
            assert {api.get(f"/api/v1/{route}/").status_code for route in routes} == {200}
        return len(captured)

    assert queries("first") == queries("second")

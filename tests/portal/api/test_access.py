"""What holds for all routes. tests/security walks them as everybody."""

import pytest
from django.core.management import call_command
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext
from django.utils import timezone
from drf_spectacular.drainage import reset_generator_stats

from clusters.models import Account, Cluster, Usage
from clusters.worker import requests
from experiments.models import Event, Membership, Project, Stream, Tag
from portal.users import tokens
from tests.factories.experiments import (
    add_events,
    add_experiment,
    add_points,
    add_run,
    add_stream,
    client_of,
    everything,
)

pytestmark = pytest.mark.django_db

READING_POSTS = {"POST experiments/preview/", "POST runs/{id}/pattern-preview/"}


@pytest.fixture
def address(world):
    return world.address


@pytest.fixture
def routes(description):
    paths = description["paths"]
    return [
        f"{verb.upper()} {path.removeprefix('/api/v1/')}" for path in paths for verb in paths[path]
    ]


def status_of(api, address, route):
    method, path = route.split()
    body = "" if method == "GET" else '{"runs": 1}' if "extend" in path else "{}"
    with transaction.atomic():
        answer = api.generic(method, address(path), body, "application/json")
        transaction.set_rollback(True)
    assert answer.status_code < 400 or answer.json().keys() == {"detail", "errors"}, route
    return answer.status_code


def test_the_schema_is_valid_and_has_no_warnings(tmp_path):
    reset_generator_stats()
    call_command("spectacular", "--validate", "--fail-on-warn", file=tmp_path / "schema.yaml")


def test_no_route_serves_a_stranger(address, routes):
    api = client_of(None)
    assert [it for it in routes if status_of(api, address, it) != 401] == []


def test_every_post_takes_an_idempotency_key(description):
    keyless = {
        f"POST {path.removeprefix('/api/v1/')}"
        for path, operations in description["paths"].items()
        if "post" in operations
        and "Idempotency-Key" not in [it["name"] for it in operations["post"].get("parameters", ())]
    }
    assert keyless == READING_POSTS | {"POST accounts/{id}/key/", "POST requests/{id}/answer/"}


def test_lists_hold_only_what_the_user_may_see(address, outsider, viewer):
    for name, count in {
        "experiments": 2,
        "runs": 3,
        "jobs": 3,
        "events": 1,
        "requests": 0,
        "accounts": 0,
    }.items():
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


@pytest.mark.parametrize("header", ["Bearer", "Bearer abc", "Bearer \xff", "Bearer a b", "Basic a"])
def test_a_bad_token_gives_401(client, header):
    assert client.get("/api/v1/runs/", headers={"Authorization": header}).status_code == 401


def test_a_deactivated_user_gets_401(viewer):
    api = client_of(viewer)
    viewer.is_active = False
    viewer.save()
    assert api.get("/api/v1/runs/").status_code == 401


@pytest.mark.parametrize("value", ["%00", "9" * 30, "9" * 5000, "1e999", "%ff"], ids=range(5))
def test_no_query_value_breaks_a_route(address, owner, value):
    api = client_of(owner)
    names = "experiment run state label name search ordering page page_size finished project"
    for route in ("experiments/", "runs/", "jobs/", "events/"):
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
    routes += ["events", "requests", "tokens", "queues", "environments", "usage"]
    routes += [f"runs/{followed.pk}/{part}" for part in ("metrics", "sources", "logs")]

    def queries(name):
        experiment = add_run(add_experiment(account, project), objective=1.0).experiment
        Tag.objects.create(experiment=experiment, name=name)
        Event.objects.create(experiment=experiment, user=owner, kind=name)
        add_points(followed, [1], name)
        add_events(followed, everything, name + "/events")
        add_stream(followed, Stream.Kind.LOG)
        cluster = Cluster.objects.create(name=name, scheduler="slurm")
        requests.create(Account.objects.create(user=owner, cluster=cluster, username=name), name)
        cluster.queues.create(name=name)
        cluster.environments.create(name=name)
        Usage.add(cluster, logins=1)
        tokens.issue(owner, name)
        Membership.objects.create(user=owner, project=Project.objects.create(name=name))
        with CaptureQueriesContext(connection) as captured:
            assert {api.get(f"/api/v1/{route}/").status_code for route in routes} == {200}
        return len(captured)

    api.get(f"/api/v1/runs/{followed.pk}/")  # notes the token's use, and that the run is watched
    assert queries("first") == queries("second")


def test_a_listed_run_is_written_as_it_is_alone(account, project, owner):
    experiment, api = add_experiment(account, project), client_of(owner)
    first, second = add_run(experiment, objective=1.5), add_run(experiment, objective=float("nan"))
    times = {"started_at": timezone.now(), "finished_at": timezone.now()}
    experiment.runs.filter(pk=second.pk).update(continues=first, state="failed", **times)
    listed = api.get("/api/v1/runs/").json()["results"]
    assert len(listed) == 2
    for run in listed:
        alone = api.get(f"/api/v1/runs/{run['id']}/").json()
        assert run == {name: alone[name] for name in run}

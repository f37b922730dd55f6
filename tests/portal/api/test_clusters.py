"""Describing a site, and keeping an account on it."""

from dataclasses import asdict

import pytest
from django.contrib.admin.models import LogEntry
from django.utils import timezone

from clusters.models import Account, Cluster, Lease, Request
from clusters.schedulers.base import QueueInfo
from clusters.transports import keys
from experiments.models import Job
from tests.factories.experiments import client_of

pytestmark = pytest.mark.django_db


def caller(user):
    api = client_of(user)

    def call(line, **body):
        method, route = line.split()
        return getattr(api, method.lower())(
            f"/api/v1/{route}", body, content_type="application/json"
        )

    return call


@pytest.fixture
def call(owner):
    return caller(owner)


def fields(response):
    assert response.status_code == 400, response.text
    return [error["field"] for error in response.json()["errors"]]


def test_a_change_of_host_suspends_the_accounts_until_they_are_resumed(call, site):
    route = f"clusters/{site.pk}/"
    assert (
        call(f"PATCH {route}", **call(f"GET {route}").json() | {"max_jobs": 9}).json()["max_jobs"]
        == 9
    )
    assert Account.objects.get().status == "untested"
    call(f"PATCH {route}", host="localhost")
    (login,) = call(f"GET {route}accounts/").json()["results"]
    assert (login["status"], "host of site changed" in login["problem"]) == ("suspended", True)
    assert call(f"POST {route}resume-accounts/").json() == {"resumed": 1}
    history = list(LogEntry.objects.order_by("id").values_list("change_message", flat=True))
    assert history[1:] == ["Changed host.", "Resumed 1 account."]


def test_the_end_of_a_pause_gives_accounts_their_turns(call, site):
    call(f"PATCH clusters/{site.pk}/", paused=True)
    assert call("GET clusters/?paused=true").json()["count"] == 1
    assert not Lease.objects.exists()
    call(f"PATCH clusters/{site.pk}/", paused=False)
    assert Lease.objects.get().due_at


@pytest.mark.parametrize(
    "change",
    [
        {"host": "-oProxyCommand=x"},
        {"host_keys": "not a key"},
        {"options": {"nonsense": "1"}},
        {"options": ["a"]},
        {"workdir": "/a b"},
        {"max_jobs": 2**31},
        {"max_job": 1},
    ],
    ids=str,
)
def test_a_cluster_is_checked_as_in_the_admin(call, site, change):
    before = Cluster.objects.values().get()
    assert fields(call(f"PATCH clusters/{site.pk}/", description="x", **change)) == list(change)
    assert Cluster.objects.values().get() == before


def test_others_see_a_clusters_limits_but_not_its_address(site, outsider):
    shown = caller(outsider)(f"GET clusters/{site.pk}/").json()
    assert shown["queues"][0]["max_walltime"] == "36:00:00"
    assert not shown.keys() & {"host", "host_keys", "options", "directives", "workdir"}
    assert shown["environments"][0].keys() == {"id", "name", "is_default"}


def test_a_queue_is_added_changed_and_removed(call, site, account):
    made = call(
        "POST queues/", cluster="site", name="gpu", max_walltime="2-00:00:00", is_default=True
    )
    route = f"queues/{made.json()['id']}/"
    assert made.json()["max_walltime"] == "48:00:00"
    assert fields(call(f"PATCH {route}", max_walltime="10:00")) == ["max_walltime"]
    assert fields(call(f"PATCH {route}", min_nodes=4, max_nodes=2)) == ["max_nodes"]
    assert fields(call(f"PATCH {route}", cluster="local")) == ["cluster"]
    assert "already exists" in call("POST queues/", cluster="site", name="gpu").text
    assert "has a default" in call("POST queues/", cluster="site", name="b", is_default=True).text
    assert call("POST queues/", cluster="local", name="b", is_default=True).status_code == 201
    assert call(f"PATCH {route}", max_walltime=None).json()["max_walltime"] is None
    assert call(f"DELETE {route}").status_code == 204
    assert [it["name"] for it in call("GET queues/?cluster=site").json()["results"]] == ["short"]


def test_an_environments_launcher_flags_are_checked(call, site):
    route = f"PATCH environments/{site.environments.get().pk}/"
    assert fields(call(route, launcher_args={"mpirun": "'open"})) == ["launcher_args"]
    assert fields(call(route, launcher_args={"mpirun": "\0"})) == ["launcher_args.mpirun"]
    call(route, launcher_args={"mpirun": "-bind-to none"})
    assert site.environments.get().launcher_args == {"mpirun": "-bind-to none"}


def test_a_preset_goes_out_and_comes_back(call, site):
    text = call(f"GET clusters/{site.pk}/preset/").text
    assert "already a cluster" in call("POST presets/", text=text).text
    assert fields(call("POST presets/", text="name: [")) == ["text"]
    copy = call("POST presets/", text=text, name="copy").json()
    assert call(f"GET clusters/{copy['id']}/preset/").text == text.replace("site", "copy", 1)
    assert call(f"DELETE clusters/{copy['id']}/").status_code == 204
    assert call(f"DELETE clusters/{site.pk}/").status_code == 409
    assert "slurm" in [it["name"] for it in call("GET presets/").json()["results"]]
    assert "fill in its host" in call("POST presets/", preset="slurm").json()["unfilled"]


def test_usage_is_listed_by_hour(call, site):
    (hour,) = call("GET usage/?cluster=site&since=2020-01-01").json()["results"]
    assert (hour["logins"], hour["scheduler_calls"]) == (2, 7)
    assert call("GET usage/?until=2020-01-01").json()["count"] == 0


def test_node_hours_are_summed_for_a_period(call, world):
    Job.objects.update(started_at=timezone.now(), node_seconds=1800)
    assert "owner,vision,3,1.5000" in call("GET node-hours/").text
    for query in ("cluster=site", "until=2020-01-01"):
        assert len(call(f"GET node-hours/?{query}").text.splitlines()) == 1
    assert fields(call("GET node-hours/?since=2021-01-01&until=2020-01-01")) == ["until"]


def test_a_user_adds_changes_and_removes_an_account(site, account, outsider):
    call = caller(outsider)
    for cluster in ("local", "nowhere"):
        assert fields(call("POST accounts/", cluster=cluster, username="ada")) == ["cluster"]
    assert fields(call("POST accounts/", cluster="site", username="-ada")) == ["username"]
    made = call("POST accounts/", cluster="site", username="ada", allocation="ml").json()
    assert made["fingerprint"] == keys.fingerprint(made["public_key"])
    assert fields(call("POST accounts/", cluster="site", username="ada")) == ["cluster"]
    route = f"accounts/{made['id']}/"
    Account.objects.update(status="ok")
    assert fields(call(f"PATCH {route}", allocation="a\nb")) == ["allocation"]
    changed = call(f"PATCH {route}", username="lovelace").json()
    assert (changed["status"], changed["allocation"]) == ("untested", "ml")
    assert call(f"DELETE {route}").status_code == 204


def test_an_account_with_experiments_stays(call, world, account):
    assert call(f"DELETE accounts/{account.pk}/").status_code == 409


def test_a_key_is_replaced_and_never_shown(call, site):
    route, (private, public) = f"accounts/{site.accounts.get().pk}/", keys.generate_key()
    replies = [
        call(f"POST {route}key/", private_key=private[:-60]),
        call(f"PUT {route}certificate/", certificate=private),
        call(f"POST {route}key/", private_key=private),
    ]
    assert [fields(it) for it in replies[:2]] == [["private_key"], ["certificate"]]
    assert replies[2].json()["fingerprint"] == keys.fingerprint(public)
    assert not any(private.splitlines()[1] in it.text for it in replies)
    assert call(f"POST {route}key/").json()["fingerprint"] != keys.fingerprint(public)


def test_found_queues_are_adopted_by_name(call, site):
    route = f"requests/{call(f'POST clusters/{site.pk}/fetch-queues/').json()['id']}/"
    assert call(f"POST {route}adopt/", names=["gpu"]).status_code == 409
    found = [asdict(QueueInfo(name, max_walltime=60)) for name in ("gpu", "cpu")]
    Request.objects.update(state="done", result={"queues": found})
    assert fields(call(f"POST {route}adopt/", names=["gpu", "tpu"])) == ["names"]
    call(f"POST {route}adopt/", names=["gpu"])
    assert [it.name for it in site.queues.all()] == ["gpu", "short"]

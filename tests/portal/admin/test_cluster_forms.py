from datetime import timedelta
from itertools import pairwise

import pytest
from django.contrib.auth.models import Permission, User
from django.urls import reverse
from django.utils import timezone

from clusters import encryption
from clusters.connections import accounts
from clusters.models import Account, Cluster, Environment, Lease, Queue, Usage, Worker
from clusters.transports.keys import generate_key
from clusters.worker import requests
from tests.clusters.pages import change_url, client_of, form_data, submit_form, text_of


@pytest.fixture
def site(ada):
    pinned = "\n".join(generate_key()[1] for _ in range(2))
    cluster = Cluster.objects.create(
        name="site", host="login.invalid", host_keys=pinned, scheduler="torque"
    )
    accounts.create_account(ada, cluster, "ada", status="ok")
    Queue.objects.create(cluster=cluster, name="batch", is_default=True)
    Environment.objects.create(cluster=cluster, name="base", is_default=True)
    return cluster


@pytest.fixture
def staff_client(db):
    user = User.objects.create_user("staff", is_staff=True)
    user.user_permissions.set(Permission.objects.filter(content_type__app_label="clusters"))
    return client_of(user)


@pytest.mark.parametrize(
    "change",
    [
        {"host": "other.invalid"},
        {"port": 2222},
        {"jump_host": "jump.invalid"},
        {"host_keys": generate_key()[1]},
        {"transport": "openssh"},
    ],
    ids=lambda change: next(iter(change)),
)
def test_a_new_address_suspends_the_accounts(root_client, site, change):
    assert "suspended 1 account" in text_of(submit_form(root_client, change_url(site), **change))
    assert Account.objects.get().status == "suspended"


def test_other_changes_suspend_nobody(root_client, site):
    submit_form(root_client, change_url(site), poll_interval=120)
    assert (Cluster.objects.get().poll_interval, Account.objects.get().status) == (120, "ok")


@pytest.mark.parametrize(
    ("model", "change", "said"),
    [
        (Cluster, {"options": '{"place": "x"}'}, "Torque has no option 'place'"),
        (Cluster, {"options": '{"gpu_resource": "x"}'}, "cannot be 'x'"),
        (Cluster, {"options": "[1]"}, "Give names with text"),
        (Cluster, {"directives": "#PBS -l a=b"}, "Leave out the scheduler's prefix"),
        (Cluster, {"directives": "-N mine"}, "by its name"),
        (Cluster, {"host_keys": "SHA256:abc"}, "not a public key"),
        (Cluster, {"port": 70000}, "65535"),
        (Cluster, {"scheduler": "direct"}, "how many CPUs"),
        (Queue, {"name": "two words"}, "hold only letters"),
        (Queue, {"max_walltime": "10:00"}, "HH:MM:SS"),
        (Queue, {"min_nodes": 4, "max_nodes": 2}, "less than min nodes"),
        (Queue, {"directives": "-o out"}, "collects the job's output"),
        (Environment, {"launcher_args": '{"mpirun": "-H a,b"}'}, "-H"),
        (Environment, {"launcher_args": '{"mpi": "-x A"}'}, "no launcher 'mpi'"),
        (Environment, {"launcher_args": '{"mpirun": "\'open"}'}, "No closing quotation"),
    ],
)
def test_a_bad_description_is_refused(root_client, site, model, change, said):
    before = model.objects.values().get()
    page = submit_form(root_client, change_url(model.objects.get()), **change)
    assert said in " ".join(e for errors in page.context["errors"] for e in errors)
    assert model.objects.values().get() == before


@pytest.mark.parametrize("noun", ["queue", "environment"])
def test_a_second_default_is_refused(root_client, site, noun):
    url = reverse(f"admin:clusters_{noun}_add")
    page = submit_form(root_client, url, cluster=site.pk, name="second", is_default=True)
    assert f"already has a default {noun}" in text_of(page)


def test_a_browsers_line_ends_do_not_reach_bash(root_client, site):
    submit_form(root_client, change_url(Environment.objects.get()), setup="a=1\r\nb=2")
    assert Environment.objects.get().setup == "a=1\nb=2"


def test_staff_set_the_pace_but_not_what_runs_where(staff_client, site):
    wishes = {"paused": True, "host": "x.invalid", "transport": "local", "directives": "-l a=b"}
    submit_form(staff_client, change_url(site), **wishes)
    assert Cluster.objects.values_list(*wishes).get() == (True, "login.invalid", "ssh", "")
    submit_form(staff_client, change_url(Queue.objects.get()), max_jobs=3, directives="-l a=b")
    assert Queue.objects.values_list("max_jobs", "directives").get() == (3, "")
    for url in (
        change_url(Environment.objects.get()),
        change_url(Account.objects.get()),
        reverse("admin:clusters_cluster_add"),
        reverse("admin:clusters_cluster_presets"),
        reverse("admin:clusters_cluster_setup", args=[site.pk]),
    ):
        assert staff_client.post(url).status_code == 403


def test_anothers_account_is_only_shown_and_without_its_key(root_client, root, site):
    before = Account.objects.values().get()
    url = change_url(Account.objects.get())
    page = root_client.get(url).text
    assert before["encrypted_key"] not in page
    assert encryption.decrypt(before["encrypted_key"]).splitlines()[2] not in page
    root_client.post(url, {"user": root.pk, "username": "other", "workdir": "/elsewhere"})
    assert Account.objects.values().get() == before


def test_saving_an_account_keeps_what_the_worker_wrote(root_client, root, site, monkeypatch):
    submit_form(
        root_client,
        reverse("admin:clusters_account_add"),
        user=root.pk,
        cluster=site.pk,
        username="r",
    )
    account = root.accounts.get()
    assert account.public_key.startswith("ssh-ed25519 ")
    fields = form_data(root_client, change_url(account)) | {"allocation": "p1"}
    # The worker writes between the form's reading the row and saving it.
    monkeypatch.setattr(Account, "clean", lambda _: Account.objects.update(status="refused"))
    root_client.post(change_url(account), fields)
    assert root.accounts.values_list("allocation", "status").get() == ("p1", "refused")


def test_no_ordinary_user_is_given_a_local_account(root_client, ada):
    local = Cluster.objects.create(name="local", transport="local", scheduler="direct")
    url = reverse("admin:clusters_account_add")
    page = submit_form(root_client, url, user=ada.pk, cluster=local.pk, username="ada")
    assert "only superusers" in text_of(page)


@pytest.mark.parametrize("action", ["pause", "start_maintenance"])
def test_nothing_stampedes_afterwards(root_client, site, action):
    for name in "bcdef":
        accounts.create_account(User.objects.create_user(name), site, name)
    start = timezone.now()
    for name in (action, "carry_on"):
        fields = {"action": name, "_selected_action": site.pk}
        root_client.post(reverse("admin:clusters_cluster_changelist"), fields)
    turns = sorted(Lease.objects.values_list("due_at", flat=True))
    assert len(turns) == 6
    assert all(b - a >= timedelta(seconds=5) for a, b in pairwise([start, *turns]))


def test_the_admin_sees_the_calls_and_a_stopped_worker(root_client, site):
    Usage.add(site, logins=3, scheduler_calls=1200)
    url = reverse("admin:clusters_cluster_changelist")
    assert "3 / 1,200" in text_of(root_client.get(url))
    assert "1200" in text_of(root_client.get(reverse("admin:clusters_usage_changelist")))
    assert "worker has stopped" in root_client.get(url).text
    Worker.objects.create(name="one", seen_at=timezone.now())
    assert "worker has stopped" not in root_client.get(url).text


def test_a_cluster_without_accounts_can_be_deleted(root_client, root, site):
    Account.objects.all().delete()
    Usage.add(site, logins=1)
    requests.create_for_cluster(root, site, "host_keys", {})
    root_client.post(reverse("admin:clusters_cluster_delete", args=[site.pk]), {"post": "yes"})
    assert not Cluster.objects.exists()

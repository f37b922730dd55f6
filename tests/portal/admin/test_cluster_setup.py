"""The admin's steps that go to a real server through the worker."""

from datetime import timedelta

import pytest
from django.urls import reverse

from clusters.connections import accounts, pool
from clusters.errors import HostKeyRejected
from clusters.models import Account, Cluster, Queue
from clusters.transports.keys import fingerprint
from tests.clusters.pages import latest_request, post, text_of

pytestmark = [pytest.mark.service, pytest.mark.usefixtures("worker")]


def step(client, cluster, name):
    return text_of(post(client, "admin:clusters_cluster_setup", cluster.pk, {"step": name}))


def fetch(client, cluster, name):
    step(client, cluster, name)
    request = latest_request()
    return text_of(client.get(reverse("admin:clusters_cluster_request", args=[request.pk])))


def choose(client, *chosen):
    fields = {"chosen": chosen}
    return text_of(post(client, "admin:clusters_cluster_request", latest_request().pk, fields))


def test_only_a_confirmed_key_is_pinned(root_client, account_on, sshd):
    account = account_on(sshd, host_keys="")
    shown = fingerprint(sshd.host_keys[0])
    assert shown in fetch(root_client, account.cluster, "host_keys")
    assert "Tick at least one" in choose(root_client, "SHA256:another")
    assert Cluster.objects.get().host_keys == ""
    choose(root_client, shown)
    assert pool.connect(account).is_alive()


def test_keys_of_an_earlier_address_are_not_pinned(root_client, account_on, sshd):
    fetch(root_client, account_on(sshd, host_keys="").cluster, "host_keys")
    Cluster.objects.update(host="localhost")
    assert "address has changed" in choose(root_client, fingerprint(sshd.host_keys[0]))
    assert Cluster.objects.get().host_keys == ""


def test_the_way_back_from_a_changed_key(root_client, account_on, sshd):
    account = account_on(sshd)
    sshd.change_host_key()
    with pytest.raises(HostKeyRejected):
        pool.connect(account)
    assert "cannot be resumed yet" in step(root_client, account.cluster, "resume")
    fetch(root_client, account.cluster, "host_keys")
    assert "cannot be resumed yet" in step(root_client, account.cluster, "resume")
    assert "Resume the accounts" in choose(root_client, fingerprint(sshd.host_keys[0]))
    assert Account.objects.get().status == "suspended"
    step(root_client, account.cluster, "resume")
    assert pool.connect(account).is_alive()


def test_keys_behind_a_jump_host_take_the_admins_own_login(
    root_client, root, account_on, sshd, jump_sshd
):
    others = account_on(sshd, host_keys="", jump_host="127.0.0.1", jump_port=jump_sshd.port)
    jump_sshd.authorize(others.public_key)
    cluster = others.cluster
    assert "jump host's keys first" in step(root_client, cluster, "host_keys")
    fetch(root_client, cluster, "jump_host_keys")
    choose(root_client, fingerprint(jump_sshd.host_keys[0]))
    assert "your own account first" in step(root_client, cluster, "host_keys")

    jump_sshd.authorize(accounts.create_account(root, cluster, sshd.user).public_key)
    fetch(root_client, cluster, "host_keys")
    choose(root_client, fingerprint(sshd.host_keys[0]))
    assert pool.connect(others).is_alive()


@pytest.mark.slow
def test_queues_are_discovered_from_slurm(root_client, root, account_on, slurm):
    cluster = account_on(slurm.cluster, user=root, scheduler="slurm").cluster
    Queue.objects.create(cluster=cluster, name="debug", max_jobs=3)
    fetch(root_client, cluster, "queues")
    choose(root_client, "batch", "debug")
    assert list(Queue.objects.values_list("name", "is_default", "max_walltime", "max_jobs")) == [
        ("batch", True, timedelta(hours=1), None),
        ("debug", False, timedelta(minutes=5), 3),
    ]

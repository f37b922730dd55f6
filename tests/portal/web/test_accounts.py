import pytest
from django.test import Client
from django.urls import reverse

from clusters.connections import accounts
from clusters.models import Account, Cluster, Request
from clusters.worker import requests
from portal.web import urls
from tests.clusters.pages import post, text_of

ROUTES = [
    route.name
    for route in urls.urlpatterns
    if str(route.pattern).startswith("accounts/") and route.pattern.converters
]


@pytest.fixture
def mine(ada):
    cluster = Cluster.objects.create(name="site", scheduler="slurm")
    return accounts.create_account(ada, cluster, "ada")


@pytest.mark.parametrize("name", ROUTES)
def test_not_even_a_superuser_reaches_anothers_account(root_client, mine, name):
    request = requests.create(mine, "sign_in")
    url = reverse(name, args=[request.pk if name == "request-answer" else mine.pk])
    before = list(Account.objects.values()), list(Request.objects.values())
    assert {root_client.get(url).status_code, root_client.post(url).status_code} == {404, 405}
    assert Client().post(url).url.startswith(reverse("login"))
    assert (list(Account.objects.values()), list(Request.objects.values())) == before


@pytest.mark.parametrize(
    ("transport", "fields", "said"),
    [
        ("local", {}, "valid choice"),
        ("openssh", {}, "valid choice"),
        ("ssh", {"username": "-oProxyCommand=x"}, "not a login name"),
        ("ssh", {"workdir": "my work"}, "Start with /"),
        ("ssh", {"allocation": "a b"}, "hold only letters"),
    ],
)
def test_a_bad_account_is_refused(ada_client, transport, fields, said):
    cluster = Cluster.objects.create(name="site", scheduler="slurm", transport=transport)
    page = ada_client.post(reverse("accounts"), {"cluster": cluster.pk, "username": "a"} | fields)
    assert said in text_of(page)
    assert not Account.objects.exists()


def test_settings_change_neither_the_owner_nor_a_block(ada_client, ada, root, mine):
    Account.objects.update(status="refused", problem="No.")
    fields = {"username": "lovelace", "allocation": "p1", "user": root.pk, "status": "ok"}
    post(ada_client, "account-settings", mine.pk, fields)
    mine.refresh_from_db()
    assert (mine.username, mine.allocation) == ("lovelace", "p1")
    assert (mine.user, mine.status) == (ada, "refused")


def test_a_new_key_drops_the_old_ones_certificate(ada_client, mine):
    Account.objects.update(certificate="for the old key", status="ok")
    post(ada_client, "account-new-key", mine.pk)
    changed = Account.objects.get()
    assert changed.public_key != mine.public_key
    assert (changed.certificate, changed.status) == ("", "untested")


def test_an_unfilled_cluster_says_so(ada_client, mine):
    assert "must fill in its host" in text_of(ada_client.get(mine.get_absolute_url()))


def test_an_unused_account_can_be_removed(ada_client, mine):
    post(ada_client, "account-delete", mine.pk)
    assert not Account.objects.exists()

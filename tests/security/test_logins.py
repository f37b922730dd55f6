"""Only an account's own user makes anything run under it."""

import io
from functools import partial

import pytest
from django.contrib.auth.models import Permission
from django.test import Client
from django.urls import reverse

from clusters.connections import accounts
from clusters.models import Account, Request
from experiments.files import uploads
from experiments.models import Experiment, Run, Template
from experiments.spec.bundle import pack_files
from portal.models import Identity
from tests.factories.experiments import client_of
from tests.factories.jobs import SEARCH, change
from tests.security import walking
from tests.security.rules import PUBLIC, RULES
from tests.security.world import ENV

OTHERS = ["editor", "chief", "superuser"]


def signed_in(user):
    client = Client()
    client.force_login(user, "django.contrib.auth.backends.ModelBackend")
    return client


def work(user):
    """What the worker may do under the user's logins, and with which keys, code and values."""
    experiments = Experiment.objects.filter(account__user=user)
    runs = Run.objects.filter(experiment__in=experiments)
    waiting = runs.filter(state="waiting").values_list("pk", "is_paused")
    going = experiments.exclude(state="paused").filter(finished_at=None, reason="")
    asked = Request.objects.filter(account__user=user, state__in=Request.OPEN)
    found = [
        *experiments.values_list("account", "document", "site", "upload", "prior", "budget"),
        *(("going", it.pk) for it in going),
        *runs.values_list("pk", "label", "params_json"),
        *(("waiting", *it) for it in waiting),
        *asked.values_list("kind", "arguments", "state", "sealed_answer"),
        *Account.objects.filter(user=user).values_list(),
        *Template.objects.filter(user=user).values_list("document"),
    ]
    return set(map(repr, found))


def adders(world, name):
    """The routes by which this person adds to the submitter's work."""
    submitter, client = world.users["submitter"], signed_in(world.users[name])
    before, session = work(submitter), client.cookies.output(header="", attrs=())
    for route in walking.routes():
        rule = RULES.get(route.name, PUBLIC)
        for method in () if rule == PUBLIC else rule.keys() - {"GET", "OPTIONS"}:
            client.cookies.load(session)
            address = walking.addresses(route, world)[0]
            with walking.undone(), walking.writes() as writes:
                client.generic(method, address, *walking.body(route, world))
                if writes and work(submitter) - before:
                    yield route.name


@pytest.mark.slow
def test_no_route_adds_to_anothers_work(world):
    for name in OTHERS:
        accounts_of = Account.objects.filter(user=world.users[name])
        if not accounts_of.exists():
            accounts.create_account(world.users[name], world.rows["cluster"], name)
        assert list(adders(world, name)) == [], name
    verbs = ("resume", "rerun", "extend", "runs-resume", "runs-rerun")
    own = {f"{prefix}experiment-{verb}" for prefix in ("", "api:") for verb in verbs}
    assert own <= set(adders(world, "submitter"))


@pytest.mark.parametrize("name", ["editor", "superuser"])
def test_a_clone_with_its_code_and_a_warm_start_runs_under_the_cloners_login(world, name):
    user, submitter, original = world.users[name], world.users["submitter"], world.rows["ended"]
    upload = uploads.store(submitter, partial(pack_files, [("train.py", io.BytesIO(b"pass"))]))
    code = {"code": {"upload": str(upload.pk)}}
    change(original, upload=upload, document=original.document | code)
    api, before = client_of(user), work(submitter)
    document = api.get(f"/api/v1/experiments/{original.pk}/clone/").json()["document"]
    document["search"] = SEARCH | {"warm_start": world.rows["experiment"].pk}

    def submit(**more):
        return api.post("/api/v1/experiments/", document | more, "application/json")

    user.accounts.all().delete()
    assert "You have no account on site" in submit().text
    own = accounts.create_account(user, world.rows["cluster"], name)
    assert submit(account=original.account_id).status_code == 400
    made = Experiment.objects.get(pk=submit().json()["id"])
    assert (made.account, made.upload) == (own, upload)
    assert ENV not in str(made.document)
    assert work(submitter) == before


@pytest.mark.parametrize("name", OTHERS)
def test_nobody_else_removes_files_or_opens_a_template(world, name):
    client, ended = signed_in(world.users[name]), world.rows["ended"].pk
    before = walking.tables()
    assert client.post(f"/experiments/{ended}/delete/", {"files": "delete"}).status_code == 403
    assert client.delete(f"/api/v1/experiments/{ended}/?files=delete").status_code == 403
    assert client.get(world.rows["template"].get_absolute_url()).status_code == 404
    assert walking.tables() == before


def test_the_admin_neither_edits_nor_takes_anothers_account(world):
    admin, before = world.users["superuser"], work(world.users["submitter"])
    fields = {"user": admin.pk, "username": "other", "workdir": "/other", "allocation": "other"}
    address = reverse("admin:clusters_account_change", args=[world.rows["account"].pk])
    assert signed_in(admin).post(address, fields).status_code == 302
    assert work(world.users["submitter"]) == before


@pytest.mark.parametrize("spelling", ["{}", "_2B{}"], ids=["plain", "quoted"])
@pytest.mark.parametrize("transport", ["ssh", "openssh"])
def test_a_password_set_for_another_opens_no_cluster(world, spelling, transport):
    """The admin reads `_2B7` as +7, and a transport can be changed and changed back."""
    user, account = world.users["submitter"], world.rows["account"]
    change(world.rows["cluster"], transport=transport)
    staff, key = change(world.users["editor"], is_staff=True), account.public_key
    staff.user_permissions.set(Permission.objects.all())
    address = f"/admin/auth/user/{spelling.format(user.pk)}/password/"
    fields = {"password1": "a long new one", "password2": "a long new one"}
    assert signed_in(staff).post(address, fields).status_code == 403
    assert signed_in(world.users["superuser"]).post(address, fields).status_code == 302
    assert change(account).public_key != key


@pytest.mark.parametrize("is_new", [True, False], ids=["added", "changed"])
def test_an_identity_given_to_another_opens_no_cluster(world, is_new):
    user, account = world.users["submitter"], world.rows["account"]
    client, identity = signed_in(world.users["superuser"]), Identity.objects.get()
    fields, key = {"user": user.pk, "issuer": identity.issuer}, account.public_key
    edit = reverse("admin:portal_identity_change", args=[identity.pk])
    assert client.post(edit, fields | {"subject": identity.subject}).status_code == 302
    assert change(account).public_key == key
    address = reverse("admin:portal_identity_add") if is_new else edit
    page = client.post(address, fields | {"subject": "the admin's own"}, follow=True)
    assert change(account).public_key != key
    assert "ask them to install the new keys" in page.text

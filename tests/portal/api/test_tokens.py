import re
from datetime import timedelta

import pytest
from django.contrib.sessions.models import Session
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.urls import reverse
from django.utils import timezone

from experiments.models.api import Token
from portal.users import tokens
from tests.clusters import pages
from tests.factories.experiments import client_of

pytestmark = pytest.mark.django_db

ME, TOKENS = "/api/v1/me/", "/api/v1/tokens/"
FORM = {"name": "<b>laptop</b>", "access": "read", "days": 30}


def holder(secret):
    return Client(headers={"Authorization": f"Bearer {secret}"})


def in_days(days):
    return timezone.now() + timedelta(days=days)


def test_a_token_works_until_it_is_revoked(viewer):
    api = client_of(viewer)
    made = api.post(TOKENS, {"name": "ci"}, "application/json")
    secret = made.json()["secret"]
    me = holder(secret).get(ME).json()
    assert (me["username"], me["is_superuser"], me["token"]["name"]) == ("viewer", False, "ci")
    assert secret not in str(list(Token.objects.values())) + api.get(TOKENS).text
    assert api.delete(made["Location"]).status_code == 204
    assert holder(secret).get(ME).status_code == 401


@pytest.mark.parametrize(("asker", "left"), [(0, [0]), (1, [0, 2, 3]), (3, [0, 2, 3])])
def test_revoking_a_token_ends_those_it_made_unless_it_is_being_replaced(viewer, asker, left):
    chain = [holder(tokens.issue(viewer, "0")[1])]
    for name in "123":
        made = chain[-1].post(TOKENS, {"name": name}, "application/json")
        chain.append(holder(made.json()["secret"]))
    assert chain[asker].delete(f"{TOKENS}{Token.objects.get(name='1').pk}/").status_code == 204
    assert [n for n, it in enumerate(chain) if it.get(ME).status_code == 200] == left
    tokens.revoke(Token.objects.get(name="0"))
    assert not Token.objects.exists()


def test_an_expired_token_says_so(viewer):
    _, secret = tokens.issue(viewer, "old", expires_at=in_days(1))
    Token.objects.update(expires_at=timezone.now())
    response = holder(secret).get(ME)
    assert (response.status_code, "has expired" in response.json()["detail"]) == (401, True)


def test_a_token_makes_none_that_outlives_it(viewer):
    parent, secret = tokens.issue(viewer, "week", expires_at=in_days(7))

    def make(**fields):
        return holder(secret).post(TOKENS, {"name": "child"} | fields, "application/json").json()

    for end in (in_days(8), in_days(-1), "9999-12-31T23:59:59-23:00"):
        assert make(expires_at=end)["errors"][0]["field"] == "expires_at"
    for fields in ({}, {"expires_at": None}):
        assert Token.objects.get(pk=make(**fields)["id"]).expires_at == parent.expires_at
    assert "secret" in make(expires_at=in_days(6))


def test_a_read_only_token_previews_and_sees_tensorboard(world, owner):
    api = holder(tokens.issue(owner, "dashboard", read_only=True)[1])
    file = {"name": "a", "cluster": "local", "command": "true"}
    assert api.post("/api/v1/experiments/preview/", file, "application/json").status_code == 200
    board = f"/runs/{world.rows['runs'].pk}/tensorboard/data/plugin/scalars/scalars_multirun"
    assert api.post(board, {"tag": "loss"}).status_code == 200


def test_use_is_noted_without_a_write_for_each_request(viewer, settings):
    settings.API_RATE = 10**6
    api = client_of(viewer)

    def verbs():
        with CaptureQueriesContext(connection) as queries:
            assert api.get(ME).status_code == 200
        return [query["sql"].split()[0] for query in queries]

    assert (verbs(), verbs()) == (["SELECT", "UPDATE"], ["SELECT"])
    Token.objects.update(last_used_at=in_days(-1))
    assert api.get(ME).json()["token"]["last_used_at"] > in_days(-0.5).isoformat()


def test_the_page_shows_a_secret_once_and_keeps_it_nowhere(viewer, caplog):
    caplog.set_level("DEBUG", "django.template")
    web, page = pages.client_of(viewer), reverse("tokens")
    made = web.post(page, FORM)
    secret = re.search(r'id="secret">(\w+)<', made.text)[1]
    assert "no-store" in made["Cache-Control"]
    assert FORM["name"] not in made.text
    reloaded = web.post(page, FORM)
    sessions = [it.get_decoded() for it in Session.objects.all()]
    assert (
        secret not in f"{reloaded.text} {web.get(page).text} {sessions} {web.cookies} {caplog.text}"
    )
    token = Token.objects.get()
    assert (token.read_only, (token.expires_at - timezone.now()).days) == (True, 29)
    assert holder(secret).get(ME).status_code == 200


def test_only_its_user_revokes_a_token_on_the_page(viewer, owner):
    token, _ = tokens.issue(viewer, "laptop")
    assert pages.post(pages.client_of(owner), "token-revoke", token.pk).status_code == 404
    assert "is revoked" in pages.post(pages.client_of(viewer), "token-revoke", token.pk).text
    assert not Token.objects.exists()


def test_the_pages_queries_do_not_grow_with_tokens(viewer, django_assert_max_num_queries):
    web = pages.client_of(viewer)
    for number in range(20):
        tokens.issue(viewer, f"token {number}")
    with django_assert_max_num_queries(6):
        assert "token 19" in web.get(reverse("tokens")).text

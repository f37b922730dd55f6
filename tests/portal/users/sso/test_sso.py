"""Single sign-on, against a provider that the tests start."""

import base64
import hashlib
from datetime import timedelta

import httpx
import jwt
import pytest
import requests
from django.contrib.auth import get_user
from django.contrib.auth.models import Permission, User
from django.test import Client
from django.utils import timezone

from portal.models import AccessHold, Identity
from portal.users import signin, tokens
from portal.users.sso import provider as oidc
from portal.users.sso import recheck
from tests.services import free_port

pytestmark = pytest.mark.django_db


@pytest.fixture
def provider(oidc_provider, settings):
    settings.OIDC_ISSUER, settings.OIDC_NAME = oidc_provider.issuer, "Campus"
    client = oidc_provider.register("http://testserver/oidc/callback/")
    settings.OIDC_RP_CLIENT_ID, settings.OIDC_RP_CLIENT_SECRET = client
    return oidc_provider


@pytest.fixture
def sign_on(provider):
    """sign_on(subject, **claims) gives a new browser, with the `page` on which it ended."""

    def sign_on(subject, **claims):
        browser = Client()
        back = provider.approve(browser.get("/oidc/start/").url, subject, **claims)
        browser.page = browser.get(back, follow=True).text
        return browser

    return sign_on


def name(browser):
    return get_user(browser).username


def test_the_first_sign_in_makes_a_user_and_later_ones_find_it(sign_on):
    assert name(sign_on("1", email="grace@example.org", given_name="Grace")) == "grace"
    assert name(sign_on("1", email="hopper@example.org")) == "grace"
    user = User.objects.get()
    assert (user.email, user.first_name) == ("grace@example.org", "Grace")
    assert (user.is_staff, user.has_usable_password()) == (False, False)


def test_a_name_or_an_address_never_takes_over_a_user(sign_on):
    User.objects.create_superuser("admin", "admin@example.org")
    claims = {"email": "admin@example.org", "preferred_username": "Admin"}
    assert [name(sign_on(subject, **claims)) for subject in "12"] == ["Admin-2", "Admin-3"]


def test_an_identity_is_its_issuer_and_subject(sign_on, provider, owner):
    identity = Identity.objects.create(user=owner, issuer="https://old.example.org", subject="1")
    assert name(sign_on("1")) == "user"
    identity.issuer, identity.subject = provider.issuer, "2"
    identity.save()
    assert name(sign_on("2")) == "owner"


def test_a_user_on_hold_after_a_restore_stays_out(sign_on):
    AccessHold.objects.create(user=get_user(sign_on("1")))
    again = sign_on("1")
    assert (name(again), "must confirm" in again.page) == ("", True)


@pytest.mark.parametrize(
    ("methods", "is_basic"),
    [
        (None, True),
        (["client_secret_post", "client_secret_basic"], True),
        (["client_secret_post"], False),
    ],
)
def test_the_client_uses_basic_wherever_the_provider_takes_it(monkeypatch, methods, is_basic):
    metadata = {"token_endpoint_auth_methods_supported": methods}
    monkeypatch.setattr(oidc, "_metadata", lambda issuer, hour: metadata)
    assert oidc.setting("OIDC_TOKEN_USE_BASIC_AUTH") == is_basic


def test_odd_claims_are_cleaned(sign_on):
    claims = {"preferred_username": "../<b>\0", "given_name": "x\0" * 200, "family_name": [1]}
    user = get_user(sign_on("1", email="a@example.org", email_verified=False, **claims))
    assert (user.username, user.email, user.first_name, user.last_name) == ("b", "", "x" * 150, "")


def test_a_deactivated_user_is_put_out_and_stays_out(sign_on):
    browser = sign_on("1")
    User.objects.update(is_active=False)
    assert browser.get("/").status_code == 302
    again = sign_on("1")
    assert (name(again), "deactivated" in again.page, User.objects.count()) == ("", True, 1)


@pytest.mark.parametrize(
    ("claims", "admitted"),
    [
        ({"groups": ["a", "ml"]}, True),
        ({"groups": "ml"}, True),
        ({"realm": {"roles": ["staff"]}}, True),
        ({"groups": "html", "realm": "staff"}, False),
        ({}, False),
    ],
)
def test_a_rule_is_applied_at_every_sign_in(sign_on, settings, claims, admitted):
    sign_on("1")
    settings.OIDC_REQUIRE = [("groups", "ml"), ("realm.roles", "staff")]
    browser = sign_on("1", **claims)
    assert (bool(name(browser)), "not in a group" not in browser.page) == (admitted, admitted)


def test_the_code_is_traded_with_the_verifier_of_its_challenge(client, provider, monkeypatch):
    post, sent = requests.post, {}
    monkeypatch.setattr(requests, "post", lambda url, **k: sent.update(k["data"]) or post(url, **k))
    away = client.get("/oidc/start/", {"next": "https://elsewhere.example.org/"}).url
    assert client.get(provider.approve(away, "1")).url == "/"
    digest = hashlib.sha256(sent["code_verifier"].encode()).digest()
    asked = httpx.URL(away).params
    assert asked["code_challenge"] == base64.urlsafe_b64encode(digest).decode().rstrip("=")
    assert asked["code_challenge_method"] == "S256"


def test_an_answer_serves_only_the_browser_that_asked_and_only_once(client, provider):
    back = provider.approve(client.get("/oidc/start/").url, "1")
    assert "not started here" in Client().get(back, follow=True).text
    assert client.get(back).url == "/"
    assert "not started here" in client.get(back, follow=True).text


def test_a_token_is_checked_for_client_issuer_nonce_and_signature(sign_on, settings, monkeypatch):
    verify, tokens = oidc.OIDCClient.verify_token, []
    monkeypatch.setattr(
        oidc.OIDCClient,
        "verify_token",
        lambda self, token, **given: tokens.append((token, given)) or verify(self, token, **given),
    )
    sign_on("1")
    ((token, given),), exchange = tokens, oidc.OIDCClient()
    assert verify(exchange, token, **given)["sub"] == "1"
    with pytest.raises(oidc.ProviderError, match="another sign-in"):
        verify(exchange, token, nonce="other")
    with pytest.raises(jwt.InvalidSignatureError):
        verify(exchange, token[:-20] + "A" * 20, **given)
    with monkeypatch.context() as patch:
        patch.setattr(exchange, "OIDC_RP_CLIENT_ID", "another")
        with pytest.raises(jwt.InvalidAudienceError):
            verify(exchange, token, **given)
    settings.OIDC_ISSUER = "https://another.example.org"
    with pytest.raises(jwt.InvalidIssuerError):
        verify(exchange, token, **given)


def test_cancelling_at_the_provider_is_explained(client, provider):
    back = provider.deny(client.get("/oidc/start/").url)
    assert "Campus was cancelled" in client.get(back, follow=True).text


def test_a_wrong_client_secret_is_logged(sign_on, settings, caplog):
    settings.OIDC_RP_CLIENT_SECRET = "mistyped"
    assert "Signing in with Campus failed" in sign_on("1").page
    assert "invalid_client" in caplog.text


def test_a_provider_that_is_down_leaves_the_password_form(client, provider, settings):
    settings.OIDC_ISSUER = f"http://127.0.0.1:{free_port()}"
    page = client.get("/oidc/start/", follow=True).text
    assert "Signing in with Campus failed" in page
    assert 'name="password"' in page


def test_a_mistyped_issuer_is_corrected_in_the_log(client, provider, settings, caplog):
    settings.OIDC_ISSUER += "/"
    client.get("/oidc/start/")
    assert f"must be exactly '{provider.issuer}'" in caplog.text


def test_no_password_can_outlive_the_provider(sign_on):
    form = {"new_password1": "seven green lanterns", "new_password2": "seven green lanterns"}
    assert sign_on("1").post("/password/", form).status_code == 403


def test_it_is_offered_only_when_set_up(client, request):
    assert client.get("/oidc/start/").status_code == 404
    assert "/oidc/" not in client.get("/login/").text
    request.getfixturevalue("provider")
    assert "Sign in with Campus" in client.get("/admin/", follow=True).text


def test_only_a_superuser_edits_identities(client, owner, outsider):
    User.objects.filter(pk=outsider.pk).update(is_staff=True)
    outsider.user_permissions.set(Permission.objects.all())
    for user, status in ((owner, 200), (outsider, 403)):
        client.force_login(user, "django.contrib.auth.backends.ModelBackend")
        assert client.get("/admin/portal/identity/add/").status_code == status


def access(browser):
    """A function that gives the API's status for the browser's session, and for a new token."""
    headers = {"Authorization": f"Bearer {tokens.issue(get_user(browser), 'ci')[1]}"}
    return lambda: [it.get("/api/v1/me/").status_code for it in (browser, Client(headers=headers))]


def confirmed(**ago):
    Identity.objects.update(confirmed_at=timezone.now() - timedelta(**ago))


def test_a_removal_at_the_provider_ends_sessions_and_suspends_tokens(sign_on, provider):
    leaver, stayer = access(sign_on("leaver")), access(sign_on("stayer"))
    provider.remove("leaver")
    recheck.recheck()
    assert (leaver(), stayer()) == ([401, 401], [200, 200])
    sign_on("leaver")
    assert leaver() == [401, 200]


def test_leaving_the_required_group_ends_access(sign_on, provider, settings):
    settings.OIDC_REQUIRE = [("groups", "ml")]
    statuses = access(sign_on("1", groups=["ml"]))
    recheck.recheck()
    assert statuses() == [200, 200]
    provider.change("1", groups=["other"])
    recheck.recheck()
    assert statuses() == [401, 401]


def test_a_recheck_extends_access_without_a_sign_in(sign_on):
    statuses = access(sign_on("1"))
    confirmed(days=8)
    recheck.recheck()
    assert statuses() == [200, 200]


@pytest.mark.parametrize("fault", ["outage", "client secret", "no token", "token ran out"])
def test_with_no_news_access_lasts_a_week(sign_on, provider, settings, monkeypatch, fault):
    statuses = access(sign_on("1"))
    provider.remove("1")
    if fault == "outage":
        post, closed = requests.post, f"http://127.0.0.1:{free_port()}/"
        monkeypatch.setattr(requests, "post", lambda url, **options: post(closed, **options))
    elif fault == "client secret":
        settings.OIDC_RP_CLIENT_SECRET = "mistyped"
    elif fault == "no token":
        Identity.objects.update(encrypted_refresh_token="")
    else:
        Identity.objects.update(refresh_expires_at=timezone.now())
    for days, expected in ((6, [200, 200]), (8, [401, 401])):
        confirmed(days=days)
        recheck.recheck()
        assert statuses() == expected


def test_a_link_or_a_password_needs_no_provider(client, provider, owner, outsider):
    for user in (owner, outsider):
        Identity.objects.create(user=user, issuer=provider.issuer, subject=user.username)
    confirmed(days=8)
    client.get(signin.make_link(owner, ""))
    assert client.get("/api/v1/me/").status_code == 200
    outsider.set_password("seven green lanterns")
    outsider.save()
    client.post("/login/", {"username": "outsider", "password": "seven green lanterns"})
    assert access(client)() == [200, 200]


def test_deleting_a_users_only_way_in_ends_their_access(sign_on, client, owner):
    statuses = access(sign_on("1"))
    client.force_login(owner, "django.contrib.auth.backends.ModelBackend")
    client.post(f"/admin/portal/identity/{Identity.objects.get().pk}/delete/", {"post": "yes"})
    assert statuses() == [401, 401]

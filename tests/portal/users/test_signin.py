"""Passwords, links and their limits, directly and behind a proxy."""

import ipaddress
from datetime import timedelta

import pytest
from axes.models import AccessAttempt
from click.testing import CliRunner
from django.contrib.auth import get_user
from django.contrib.auth.models import User
from django.utils import timezone

from portal.users import lockout, signin
from qboard.cli import main

pytestmark = pytest.mark.django_db
RIGHT = "seven green lanterns"


@pytest.fixture
def ada():
    return User.objects.create_superuser("ada", password=RIGHT)


def attempt(client, password, page="/login/", name="ada", **meta):
    return client.post(page, {"username": name, "password": password}, **meta).status_code


@pytest.mark.parametrize("page", ["/login/", "/admin/login/"])
def test_ten_wrong_passwords_lock_a_name_at_one_address_for_a_while(client, ada, page):
    assert [attempt(client, "wrong", page) for _ in range(10)] == [200] * 9 + [429]
    assert attempt(client, RIGHT) == attempt(client, RIGHT, "/admin/login/") == 429
    assert attempt(client, RIGHT, REMOTE_ADDR="192.0.2.9") == 302
    assert "wrong" not in str(AccessAttempt.objects.values())
    AccessAttempt.objects.update(attempt_time=timezone.now() - timedelta(minutes=16))
    assert attempt(client, RIGHT, page) == 302


def test_an_address_that_tries_many_names_is_locked(client, ada, monkeypatch):
    monkeypatch.setattr(lockout, "MAX_FAILURES_PER_ADDRESS", 3)
    assert [attempt(client, "wrong", name=name) for name in "abcd"] == [200, 200, 200, 429]
    assert attempt(client, RIGHT) == 429
    assert attempt(client, RIGHT, REMOTE_ADDR="192.0.2.9") == 302


def test_a_lock_on_links_does_not_use_up_a_good_one(client, ada):
    for _ in range(10):
        client.get("/login/wrong/")
    link = signin.make_link(ada, "")
    refused = client.get(link)
    assert (refused.status_code, refused["Retry-After"]) == (429, "900")
    assert client.get(link, REMOTE_ADDR="192.0.2.9").url == "/"


@pytest.mark.parametrize(
    ("peer", "forwarded", "counted"),
    [
        ("192.0.2.1", "198.51.100.7", "192.0.2.1"),
        ("10.0.0.1", "198.51.100.7", "198.51.100.7"),
        ("::ffff:10.0.0.1", "2001:db8::1", "2001:db8::1"),
        ("10.0.0.1", "203.0.113.5, 198.51.100.7, 10.0.0.2", "198.51.100.7"),
        ("10.0.0.1", "198.51.100.7, unknown", "10.0.0.1"),
        ("10.0.0.1", "", "10.0.0.1"),
    ],
)
def test_only_a_trusted_proxy_names_the_client(client, settings, peer, forwarded, counted):
    settings.TRUSTED_PROXIES = [ipaddress.ip_network("10.0.0.0/24")]
    attempt(client, "wrong", REMOTE_ADDR=peer, HTTP_X_FORWARDED_FOR=forwarded)
    assert AccessAttempt.objects.get().ip_address == counted


def test_only_a_trusted_proxy_can_say_that_tls_was_missing(client, settings):
    settings.PUBLIC_URL, settings.SECURE_SSL_REDIRECT = "https://localhost:8443", True
    settings.TRUSTED_PROXIES = [ipaddress.ip_network("10.0.0.1")]
    meta = {"HTTP_HOST": "127.0.0.1:8000", "HTTP_X_FORWARDED_PROTO": "http"}
    assert client.get("/login/", **meta).status_code == 200
    moved = client.get("/login/", REMOTE_ADDR="10.0.0.1", **meta)
    assert moved.url == "https://localhost:8443/login/"


def test_a_tunnel_keeps_its_own_port(client, settings):
    settings.PUBLIC_URL = "http://127.0.0.1:8000"
    assert client.get("/login/", HTTP_HOST="localhost:9").wsgi_request.get_host() == "localhost:9"


@pytest.fixture
def qboard(settings, monkeypatch):
    settings.PUBLIC_URL = "http://testserver"
    monkeypatch.setattr("django.setup", lambda: None)  # it would set up the logs again
    return lambda *arguments: CliRunner().invoke(main, arguments)


def test_the_first_admin_has_a_link_and_no_password(client, qboard):
    stale, link = (qboard("admin", "ada").stdout.strip() for _ in range(2))
    assert "has been used" in client.get(stale, follow=True).text
    client.get(link)
    assert (get_user(client).is_superuser, get_user(client).has_usable_password()) == (True, False)
    client.post("/password/", {"new_password1": RIGHT, "new_password2": RIGHT})
    assert User.objects.get().check_password(RIGHT)


def test_nobody_becomes_an_admin_by_accident(qboard, outsider):
    assert "Add --promote" in qboard("admin", "outsider").stderr
    assert "cannot be a user's name" in qboard("admin", "a b").stderr
    assert not User.objects.filter(is_superuser=True).exists()
    assert qboard("admin", "outsider", "--promote").exit_code == 0
    assert User.objects.get().is_superuser

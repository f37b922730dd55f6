"""Health, metrics and logs."""

import json
import logging
import sys
from datetime import timedelta

import pytest
from django.db import OperationalError, connection
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from clusters.models import Lease, Usage, Worker
from portal import environment
from portal.models import Tick
from portal.monitoring import health as checks
from portal.monitoring import scrubbing
from tests.factories.experiments import client_of, session_of

TOKEN = "k3Jf9sLq0Zx7Vb2Nm5Tr8Wy1Hd4Gc6Pa"


def ago(seconds):
    return timezone.now() - timedelta(seconds=seconds)


def test_health_names_the_part_that_has_stopped(client, db, settings):
    settings.PUBLIC_URL = "https://localhost"

    def health(path="/healthz"):
        response = client.get(path, HTTP_HOST="web:8000")
        return response.status_code, response.json()["status"]

    def refuse(*query):
        raise OperationalError

    assert (health(), health("/healthz/web")) == ((503, "no worker is running"), (200, "ok"))
    Worker.objects.create(name="w", seen_at=ago(0))
    Tick.objects.create(at=ago(61))
    assert health() == (503, "beat or the broker has stopped")
    Tick.objects.update(at=ago(0))
    assert health() == (200, "ok")
    with connection.execute_wrapper(refuse):
        assert health() == health("/healthz/web") == (503, "the database does not answer")


@pytest.mark.django_db(transaction=True)
def test_a_full_disk_is_named_and_reading_goes_on(client, owner, monkeypatch):
    def refuse_writes(execute, sql, *rest):
        if sql.startswith(("INSERT", "UPDATE")):
            raise OperationalError("database or disk is full")
        return execute(sql, *rest)

    api, browser = client_of(owner), session_of(owner)
    api.raise_request_exception = False
    with connection.execute_wrapper(refuse_writes):
        assert api.get("/api/v1/me/").status_code == 200
        crashed = api.post("/api/v1/projects/", {"name": "a"}, "application/json")
        assert (crashed.status_code, "log says why" in crashed.json()["detail"]) == (500, True)
        monkeypatch.setattr(checks, "MIN_FREE_BYTES", 2**70)
        full = api.post("/api/v1/projects/", {"name": "a"}, "application/json")
    assert (full.status_code, "disk is full" in full.json()["detail"]) == (507, True)
    assert client.get("/healthz").json() == {"status": "the disk is full"}
    assert client.get("/healthz/web").status_code == 200
    assert browser.get("/").context["disk_full"]


def test_metrics_are_for_the_token_and_for_admins(client, settings, owner, outsider):
    def status(token):
        return client.get("/metrics", headers={"Authorization": f"Bearer {token}"}).status_code

    assert status("") == 401
    settings.METRICS_TOKEN = TOKEN
    assert [status(it) for it in (TOKEN, TOKEN[:-1], "é")] == [200, 401, 401]
    for user, expected in ((outsider, 401), (owner, 200)):
        client.force_login(user, "django.contrib.auth.backends.ModelBackend")
        assert status("") == expected


def test_metrics_give_totals_and_lag(client, settings, account, submit, django_assert_num_queries):
    def figures():
        with django_assert_num_queries(7):
            text = client.get("/metrics", headers={"Authorization": f"Bearer {TOKEN}"}).text
        samples = [it for family in text_string_to_metric_families(text) for it in family.samples]
        return {(it.name, *it.labels.values()): it.value for it in samples}

    settings.METRICS_TOKEN = TOKEN
    assert figures()["qboard_cycle_lag_seconds", "local"] == 0
    submit("true", plan=[{"id": "a"}, {"id": "b"}])
    for hour in (ago(3600), ago(7200)):
        Usage.objects.create(cluster=account.cluster, hour=hour, scheduler_calls=3, points=50)
    for late in ({"due_at": ago(5000), "until": None}, {"due_at": None, "until": ago(5000)}):
        Lease.objects.update(failures=2, **late)
        found = figures()
        assert 5000 <= found["qboard_cycle_lag_seconds", "local"] < 6000
    assert found["qboard_scheduler_calls_total", "local"] == 6
    assert found["qboard_points_ingested_total", "local"] == 100
    assert found["qboard_failing_accounts", "local"] == 1
    assert [found["qboard_runs", "local", state] for state in ("waiting", "lost")] == [2, 0]
    Lease.objects.update(due_at=ago(-600), until=None)
    assert figures()["qboard_cycle_lag_seconds", "local"] == 0


@pytest.mark.parametrize("formatter", [scrubbing.PlainFormatter, scrubbing.JsonLineFormatter])
@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("Error handling request /qboard/login/{}/", TOKEN),
        ("GET /login/?next=%2Flogin%2F{}%2F", TOKEN),
        ("GET /oidc/callback/?state=1&code={}", "c0de"),
        ("Authorization: Bearer {}", TOKEN),
        ("token {} was refused", "0a1b2c3d" * 8),
        ('body: {{"access_token": "{}"}}', "t0k3n"),
        ("got {}", "eyJhbGciOi.eyJzdWIiOi.c2ln"),
        ("Cannot connect to redis://:{}@redis:6379/0", "p@ss"),
        ("host=db password={} port=5432", "pw9"),
        ("Cookie: qboard_session={}; other=1", "s3ss"),
        ("the server said {}", "my/database"),
        ("-----BEGIN OPENSSH PRIVATE KEY-----\n{}\n-----END OPENSSH PRIVATE KEY-----", "b3Bl"),
    ],
)
def test_no_secret_is_logged(formatter, text, secret, monkeypatch):
    monkeypatch.setattr(environment, "secrets_read", {"postgres://u:my%2Fdatabase@db/qboard"})
    text = text.format(secret)
    try:
        raise ValueError(text)
    except ValueError:
        facts = {"msg": "%s", "args": (text,), "exc_info": sys.exc_info(), "path": text}
    line = formatter().format(logging.makeLogRecord(facts | {"request": secret}))
    assert secret not in line
    assert "ValueError" in line


def test_a_request_is_one_json_line_without_its_query(client, outsider, caplog):
    client.force_login(outsider, "django.contrib.auth.backends.ModelBackend")
    with caplog.at_level(logging.INFO, "portal.access"):
        client.get("/no%0Awhere/?search=private")
    (line,) = (
        scrubbing.JsonLineFormatter().format(it)
        for it in caplog.records
        if it.name == "portal.access"
    )
    assert "\n" not in line
    assert "private" not in line
    expected = {"level": "INFO", "path": "/no\nwhere/", "status": 404, "client": "127.0.0.1"}
    assert expected.items() <= json.loads(line).items()

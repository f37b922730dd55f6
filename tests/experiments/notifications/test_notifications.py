import email
import email.policy
import json
import math
import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from aiosmtpd.controller import Controller
from django.core import mail
from django.utils import timezone
from django.utils.html import escape

from experiments.models import Experiment, Series, Stream
from experiments.models.notice import Delivery, Notice, Subscription
from experiments.notifications import delivery, subscriptions, tasks, webhooks
from experiments.services import actions
from experiments.spec import SpecError
from tests.factories import jobs
from tests.factories.jobs import change
from tests.services import free_port

PLAN = [{"id": f"r{number}"} for number in range(4)]


@pytest.fixture(autouse=True)
def mail_server(settings, owner, client):
    settings.EMAIL_HOST, settings.PUBLIC_URL = "127.0.0.1", "https://portal.example/lab"
    change(owner, email="owner@example.org")
    client.force_login(owner, "django.contrib.auth.backends.ModelBackend")


@pytest.fixture
def hook(settings, owner):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(server.status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

        def log_message(self, *args):
            pass

    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.posts, server.status = [], 200
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    settings.WEBHOOK_HOSTS = [origin := f"http://127.0.0.1:{server.server_port}"]
    subscriptions.change(owner, {"webhook": f"{origin}/services/s3cret", "by_email": False})
    yield server
    server.shutdown()
    server.server_close()


def told():
    """The subjects of the e-mails since the last call. Looking twice must tell nothing twice."""
    for step in tasks.STEPS * 2:
        step()
    subjects = [it.subject.removeprefix("[qboard] ") for it in mail.outbox]
    mail.outbox.clear()
    return subjects


def end(experiment, state="succeeded", **fields):
    experiment.runs.update(state=state, finished_at=timezone.now())
    return change(experiment, state=state, finished_at=timezone.now(), **fields)


@pytest.mark.slow
def test_a_sweep_ends_with_one_message_through_a_real_mail_server(submit, drive, settings):
    class Inbox(list):
        async def handle_DATA(self, server, session, envelope):
            self.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
            return "250 OK"

    server = Controller(inbox := Inbox(), "127.0.0.1", free_port())
    settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
    settings.EMAIL_PORT = server.port
    experiment = submit("echo result: {{n}}", plan=[{"n": 2}, {"n": 1}, {"n": 3}])
    drive()
    change(experiment, name="é <b>\r\nBcc: other@example.org")
    told()
    assert "refused it" in Delivery.objects.get().error

    server.start()
    try:
        Delivery.objects.update(due_at=timezone.now())
        told()
    finally:
        server.stop()
    (message,) = inbox
    assert message["Subject"].strip() == "[qboard] é <b> Bcc: other@example.org: succeeded"
    assert (message["To"], message["Bcc"]) == ("owner@example.org", None)
    assert message.get_content().splitlines() == [
        "Runs: 3 succeeded.",
        "Best result: 1 (run-2). Lower is better.",
        "",
        f"https://portal.example/lab/experiments/{experiment.pk}/",
    ]


def test_a_sweep_tells_of_its_first_failure_and_its_end_and_again_after_a_rerun(submit, owner):
    experiment = submit("true", plan=PLAN)
    for label, expected in (("r1", ["test: run r1 failed"]), ("r2", [])):
        change(experiment.runs.get(label=label), state="failed", finished_at=timezone.now())
        assert told() == expected
    end(experiment, "failed")
    assert told() == ["test: failed"]
    actions.rerun_failed(experiment, owner)
    assert told() == []
    end(experiment)
    assert told() == ["test: succeeded"]


def test_an_extended_search_tells_of_new_failures_only(submit, owner):
    space = {"x": {"type": "int", "low": 1, "high": 1000}}
    experiment = submit("true", search={"space": space, "design_size": 3})
    first, second, _ = experiment.runs.all()
    change(first, state="failed", finished_at=timezone.now())
    assert told() == ["test: run run-1 failed"]
    actions.extend(experiment, owner, 5)
    assert told() == []
    change(second, state="failed", finished_at=timezone.now())
    assert told() == ["test: run run-2 failed"]


@pytest.mark.parametrize(
    ("keys", "chosen", "state", "occasions"),
    [
        ({}, None, "failed", ["failure"]),
        ({}, None, "cancelled", []),
        ({}, ["finish"], "failed", ["finish"]),
        ({}, ["failure"], "succeeded", []),
        ({"notify": False}, None, "failed", []),
        ({"notify": "Finish, nan"}, [], "succeeded", ["finish"]),
    ],
)
def test_an_end_is_told_once_if_it_is_wanted(submit, owner, keys, chosen, state, occasions):
    if chosen is not None:
        subscriptions.change(owner, {"occasions": chosen})
    end(submit("true", **keys), state)
    assert len(told()) == len(occasions)
    assert [it.occasion for it in Notice.objects.filter(is_wanted=True)] == occasions


def curve(run, tag, last, **fields):
    summary = {"last_text": repr(last), "last_value": last if math.isfinite(last) else None}
    fields = {"count": 100, "attempt": 1, "first_nonfinite_step": 7, "rank": 0} | summary | fields
    return Series.objects.create(run=run, kind="lines", origin="a", tag=tag, source="a", **fields)


def test_a_diverged_loss_is_told_once_but_not_a_gradient_or_an_earlier_attempts(submit):
    first, second, third, rerun = (
        jobs.started(run).run for run in submit("true", plan=PLAN).runs.all()
    )
    curve(first, "grad_norm", math.inf)
    curve(first, "loss", 0.5)
    curve(jobs.started(rerun).run, "loss", math.nan)
    assert told() == []
    curve(second, "loss", math.nan)
    curve(third, "loss", math.nan)
    assert told() == ["test: loss is NaN"]


def test_silence_is_judged_by_the_runs_own_pace(submit):
    run = submit("true").runs.get()
    jobs.log(jobs.started(run), b"text\n")
    then = timezone.now() - timedelta(hours=1)
    Stream.objects.update(found_at=then, grew_at=then)
    slow = curve(run, "loss", 1, last_time=then.timestamp(), first_time=then.timestamp() - 10**6)
    assert told() == []
    change(slow, first_time=then.timestamp() - 100)
    assert told() == ["test: The run has gone silent"]


def test_each_wait_for_a_sign_in_is_told_once(submit, account):
    change(account, status="needs_sign_in")
    assert told() == []
    submit("true"), submit("true")
    for _ in range(2):
        change(account, status="needs_sign_in")
        assert told() == ["owner@local: needs sign-in"]
        change(account, status="ok")
        assert told() == []


def test_a_webhook_gets_text_that_stays_text(submit, hook, client):
    end(submit("true", name="<!channel> @here & <https://a|b>"), "failed", message=jobs.MARKUP)
    assert told() == []
    (post,) = hook.posts
    assert post["text"].startswith("&lt;!channel&gt; @\u200bhere &amp; &lt;https://a|b&gt;: failed")
    assert post["qboard"]["experiment"] == Experiment.objects.get().pk
    page = client.get("/profile/notifications/").text
    assert escape(jobs.MARKUP) in page
    assert "Webhook: sent" in page
    seen = page + client.get("/api/v1/notifications/settings/").text
    assert "s3cret" not in seen + Subscription.objects.get().encrypted_webhook


def test_a_refused_post_is_retried_then_given_up_and_no_redirect_is_followed(submit, hook):
    hook.status = 307
    end(submit("true"))
    for _ in range(10):
        told()
        Delivery.objects.exclude(due_at=None).update(due_at=timezone.now())
    assert len(hook.posts) == len(delivery.PAUSES) + 1
    assert Delivery.objects.get().error == "127.0.0.1 answered with status 307."


def test_a_host_that_the_admin_has_since_removed_gets_nothing(submit, hook, settings):
    settings.WEBHOOK_HOSTS = []
    end(submit("true"))
    told()
    assert (hook.posts, "must allow" in Delivery.objects.get().error) == ([], True)


@pytest.mark.parametrize(
    "url",
    [
        "http://hooks.example/a",
        "https://hooks.example:8443/a",
        "https://hooks.example.other.example/a",
        "https://hooks.example@other.example/a",
        "https://other.example\\@hooks.example/a",
        "https://other.example/#https://hooks.example",
        "hooks.example/a",
        "https://[/",
        "https://xn--/",
        "https://hooks.example/\n",
    ],
)
def test_only_the_allowed_origins_are_taken(settings, owner, url):
    settings.WEBHOOK_HOSTS = ["Hooks.example"]
    assert webhooks.refusal_reason("https://HOOKS.example:443/a") == ""
    with pytest.raises(SpecError, match=r"^webhook: "):
        subscriptions.change(owner, {"webhook": url})


def test_the_page_and_the_api_change_the_same_choices_and_send_a_test(client, hook):
    route = "/api/v1/notifications/settings/"
    client.post("/profile/notifications/", {"occasions": ["nan"], "by_email": "on"})
    expected = {"occasions": ["nan"], "by_email": True, "webhook_host": "127.0.0.1"}
    assert client.get(route).json() == expected
    assert client.post("/api/v1/notifications/test/").status_code == 201
    assert "less than a minute" in client.post("/profile/notifications/test/", follow=True).text
    assert (told(), len(hook.posts)) == (["A test from qboard"], 1)
    (notice,) = client.get("/api/v1/notifications/").json()["results"]
    assert all(it["sent_at"] for it in notice["deliveries"])

    changed = client.patch(route, {"webhook": ""}, "application/json").json()
    assert changed == expected | {"webhook_host": ""}
    refused = client.post("/profile/notifications/", {"webhook": "https://other.example/"})
    assert "An admin must allow this host" in refused.text

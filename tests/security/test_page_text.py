"""Awkward text stays text in pages, replies, headers, spreadsheets and e-mail."""

import csv
import email
import email.policy
import io
import json
import re
import shlex
from html.parser import HTMLParser

import pytest
from django.core import mail
from django.utils import timezone
from hypothesis import example, given

from experiments.files import listings
from experiments.models import Event, Series, Stream
from experiments.models.notice import Delivery, Occasion
from experiments.notifications import create, delivery, subscriptions
from tests.factories.experiments import add_points, add_stream, client_of, session_of
from tests.factories.jobs import change
from tests.security import walking
from tests.security.awkward import ANY, LINE, MARK, batch, seeded

# It leaves each place of a page that text can stand in, and starts as a formula does.
MARKUP = f"=1+\"' {MARK}=1 ></textarea></title></script></select><{MARK}>"
_FORMULA = re.compile(r"\s*([=+@]|-(?![0-9.]+(e-?[0-9]+)?\Z))")


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.names = set()
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.names |= {tag, *dict(attrs)}


def plant(world):
    """Stored directly, as if no check on the way in had stopped it."""
    rows, lines = world.rows, (MARKUP + it for it in batch(16) * 9)
    prose = (" " + MARKUP + it for it in batch(7, breaks=True) * 9)
    run, experiment = rows["run"], rows["experiment"]
    for row, names, texts in (
        (experiment, "name commit", "notes message"),
        (rows["ended"], "name directory", "notes message"),
        (rows["project"], "name", "description"),
        (rows["template"], "name description", ""),
        (rows["token"], "name", ""),
        (rows["user"], "first_name last_name", ""),
        (rows["account"], "allocation", "problem"),
        (rows["cluster"], "", "description"),
        (rows["queue"], "name", ""),
        (rows["environment"], "name", "setup"),
        (rows["job"], "scheduler_id", "comment answer script"),
        (rows["log"], "host", ""),
        (rows["event"], "", "message"),
        *((rows[it], "label", "notes message") for it in ("run", "failed", "paused")),
    ):
        most = {it: row._meta.get_field(it).max_length for it in names.split()}
        fields = {name: next(lines)[:length] for name, length in most.items()}
        change(row, **fields, **{name: next(prose) for name in texts.split()})
    name = next(lines)
    for it in experiment.runs.all():
        change(it, params_json=json.dumps(it.params | {name: next(prose)}), warnings=[next(prose)])
    typed = {
        "command": f"echo {shlex.quote(MARKUP)}",
        "setup": next(prose),
        "env": {"KEY": next(prose)},
    }
    change(experiment, document=experiment.document | typed, warnings=[next(prose)])
    change(rows["template"], document=typed)
    experiment.tags.update(name=next(lines))
    experiment.jobs.update(node_seconds=60, started_at=timezone.now())
    run.attempts.update(hosts=[next(lines)])
    Series.objects.update(node=next(lines)[:100])
    add_points(run, [-1.5, 2], source=next(lines), tag=next(lines))
    add_stream(run, Stream.Kind.LOG, f"hush {next(prose)}\n".encode(), rank=1, path="other")
    Event.objects.create(experiment=experiment, kind="renamed", message=next(prose))
    create.notify_experiment(experiment, Occasion.NAN, next(prose), next(prose))
    path = f"1/{next(prose).replace('/', '')}"
    file = {"path": path, "size": 1, "modified": "2025-01-01T00:00:00+00:00", "fetchable": True}
    change(listings.start(run), state="done", result={"files": [file], "complete": True})
    change(rows["fetch"], arguments={"run": run.pk, "path": path})
    prompts = [{"text": next(prose), "echo": True}]
    challenge = dict.fromkeys(("host", "title", "instructions"), next(prose))
    change(rows["request"], challenge=challenge | {"prompts": prompts})


@pytest.mark.slow
def test_no_page_header_or_spreadsheet_takes_stored_text_for_its_own(world):
    plant(world)
    user, admin = (session_of(world.users[it]) for it in ("submitter", "superuser"))
    visits = [
        (admin if route.is_admin or "node-hours" in route.name else user, address)
        for route in walking.routes()
        for address in walking.addresses(route, world)
    ]
    visits += [(user, f"/experiments/new/?clone={world.rows['experiment'].pk}")]
    visits += [(user, world.rows["template"].get_absolute_url())]
    marked = []
    for client, address in visits:
        response = client.get(address)
        body = b"".join(response.streaming_content) if response.streaming else response.content
        kind = response.get("Content-Type", "").partition(";")[0]
        assert all(it.isascii() and it.isprintable() for it in response.headers.values()), address
        if MARK.encode() not in body:
            continue
        marked.append(kind)
        assert response["X-Content-Type-Options"] == "nosniff"
        if kind in ("text/html", "image/svg+xml"):
            assert MARK not in Page(body.decode()).names, address
        elif kind == "text/csv":
            table = list(csv.reader(io.StringIO(body.decode("utf-8-sig"), newline="")))
            assert len({len(row) for row in table}) == 1, address
            assert [it for row in table for it in row if _FORMULA.match(it)] == [], address
        else:
            assert kind in ("application/json", "application/yaml", "text/plain"), address
    assert marked.count("text/html") >= 25
    assert marked.count("text/csv") >= 7


@pytest.mark.parametrize(
    ("method", "route", "field"),
    [
        ("PATCH", "experiments/{experiment.pk}/", "name"),
        ("PATCH", "experiments/{experiment.pk}/", "tags"),
        ("PATCH", "experiments/{ended.pk}/", "notes"),
        ("POST", "projects/", "name"),
        ("PATCH", "templates/{template.pk}/", "name"),
        ("POST", "tokens/", "name"),
    ],
)
def test_typed_text_comes_back_as_it_was_or_is_refused_by_name(world, method, route, field):
    api = client_of(world.users["submitter"])

    @seeded(12)
    @given(LINE | ANY)
    @example("\0")
    @example("\ud800")
    def check(text):
        text = f"a{text}z"
        value = [text] if field == "tags" else text
        with walking.undone():
            address = "/api/v1/" + route.format(**world.rows)
            reply = api.generic(method, address, json.dumps({field: value}), "application/json")
            if reply.status_code == 400:
                assert not text.isprintable()
                assert re.search(f"{field}|surrogate", reply.text)
            else:
                stored = api.get(reply.get("Location", address)).json()[field]
                assert stored == (re.sub("\r\n?", "\n", text) if field == "notes" else value)

    check()


def test_a_name_is_an_emails_subject_and_no_more(world, settings):
    settings.EMAIL_HOST = "127.0.0.1"  # the tests' mail stays in memory
    experiment, user = world.rows["ended"], change(world.users["submitter"], email="a@example.org")
    subscriptions.change(user, {"webhook": ""})
    Delivery.objects.all().delete()

    @seeded(30)
    @given(ANY)
    @example("\nBcc: b@example.org")
    @example(" =?utf-8?q?a=0ABcc:_b@example.org?= ")
    def check(text):
        experiment.name = f"a{text}z"
        with walking.undone():
            create.notify_experiment(experiment, Occasion.FINISH, "done", "text")
            delivery.send_due()
        sent = mail.outbox.pop().message().as_bytes()
        read = email.message_from_bytes(sent, policy=email.policy.default)
        subject = read["Subject"].replace("\u200b", "")
        assert subject.split() == f"[qboard] {experiment.name}: done".split()
        assert (read["To"], read["Bcc"], read.get_content().strip()) == (user.email, None, "text")

    check()

"""One of everything that a route can name."""

import io
import re
from datetime import timedelta
from functools import partial

import pytest
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.utils import timezone
from drf_spectacular.generators import SchemaGenerator

from clusters import selftest
from clusters.connections import accounts
from clusters.models import Cluster, Environment, Queue, Usage
from clusters.transports import keys
from clusters.worker import discovery, requests
from experiments.files import downloads, uploads
from experiments.models import Event, Stream, Tag, Template
from experiments.services import remote_deletion
from experiments.spec.bundle import pack_files
from portal.users import tokens
from tests.factories.experiments import (
    add_events,
    add_experiment,
    add_points,
    add_run,
    add_stream,
    everything,
)
from tests.factories.jobs import TIMELINE

SPACE = {"x": {"type": "float", "low": 0, "high": 1}}


@pytest.fixture(scope="session")
def description():
    return SchemaGenerator().get_schema(public=True)


@pytest.fixture
def site(owner):
    """A cluster behind SSH. No worker runs, so nothing connects to it."""
    cluster = Cluster.objects.create(
        name="site", host="127.0.0.1", port=1, host_keys=keys.generate_key()[1], scheduler="slurm"
    )
    Queue.objects.create(cluster=cluster, name="short", max_walltime=timedelta(hours=36))
    Environment.objects.create(cluster=cluster, name="torch", modules="cuda")
    Usage.add(cluster, logins=2, scheduler_calls=7)
    accounts.create_account(owner, cluster, "owner")
    return cluster


class World:
    """`world.address("runs/{id}/")` is that route with the ids of real rows."""

    def __init__(self, rows, by_route):
        self.rows, self._by_route = rows, by_route

    def ids(self, route):
        special = [row for part, row in self._by_route.items() if part in route]
        own = self.rows[route.partition("/")[0]] if "{id}" in route else None
        found = {"id": special[0] if special else own} | {
            "file": self.rows["log" if "logs" in route else "records"],
            "fetch": self.rows["download"],
        }
        ids = {name: row.pk for name, row in found.items() if row}
        ids["user"] = self.rows["users"].username
        return {name: ids[name] for name in re.findall(r"{(\w+)}", route)}

    def address(self, route):
        return "/api/v1/" + route.format(**self.ids(route))


@pytest.fixture
def world(account, project, owner, viewer, site):
    search = {"method": "random", "space": SPACE, "max_budget": 5}
    upload = uploads.store(owner, partial(pack_files, [("train.py", io.BytesIO(b"pass\n"))]))
    experiment = add_experiment(account, project, search=search, code={"upload": str(upload.id)})
    experiment.upload = upload
    experiment.state, experiment.budget = "paused", 5
    experiment.directory = "/work"
    experiment.save()
    Tag.objects.create(experiment=experiment, name="baseline")
    add_run(experiment, params={"x": 0.9}, objective=float("nan"), state="failed")
    add_run(experiment, params={"x": 0.5}, objective=0.25, state="succeeded")
    for ended in experiment.runs.all():
        ended.attempts.update(is_open=False)
    run = add_run(experiment, params={"x": 0.1}, started_at=timezone.now())
    run.attempts.update(started_at=timezone.now(), timeline=TIMELINE)
    add_points(run, [1, float("inf"), 0.5], rank=0, node="node1")
    log = add_stream(run, Stream.Kind.LOG, b"hello\n", rank=0)
    login = site.accounts.get()
    rows = {
        "experiments": experiment,
        "runs": run,
        "jobs": log.job,
        "events": Event.objects.create(experiment=experiment, user=owner, kind="submitted"),
        "projects": project,
        "users": viewer,
        "log": log,
        "records": add_events(run, everything),
        "accounts": login,
        "clusters": site,
        "queues": site.queues.get(),
        "environments": site.environments.get(),
        "personal-environments": login.environments.create(name="mine", modules="cuda"),
        "tokens": tokens.issue(owner, "spare")[0],
        "templates": Template.objects.create(user=owner, name="mine", document={}),
        "download": _downloaded(run),
        "requests": _asking(requests.create(login, selftest.SIGN_IN)),
    }
    question = discovery.host_key_arguments(site, jump=False)
    scan = requests.create_for_cluster(owner, site, discovery.HOST_KEYS, question)
    ended = add_experiment(account, project)
    ended.state, ended.deletion = "succeeded", requests.create(account, remote_deletion.KIND)
    ended.save()
    by_route = {
        "experiments/{id}/deletion": ended,
        "requests/{id}/pin": _done(scan, keys=[site.host_keys]),
        "requests/{id}/adopt": _done(requests.create(login, discovery.QUEUES), queues=[]),
    }
    return World(rows, by_route)


def _downloaded(run):
    default_storage.save("downloads/copy", ContentFile(b"weights"))
    return _done(downloads.start(run, "1/model.pt"), copy="copy")


def _asking(request):
    prompts = [{"text": "Code:", "echo": False}]
    request.challenge = {"host": "site", "title": "", "instructions": "", "prompts": prompts}
    request.state, request.sealing_key = "asking", "09" * 32
    request.save()
    return request


def _done(request, **result):
    request.state, request.result = "done", result
    request.save()
    return request

"""A shared project with one of everything that a route can name, and secrets planted in it."""

from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from django.contrib.auth.models import Group, User
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.utils import timezone

from clusters import encryption, selftest
from clusters.connections import accounts
from clusters.models import Cluster, Request, Usage
from clusters.transports import keys
from clusters.worker import discovery, requests
from experiments.files import downloads, uploads
from experiments.models import Event, Project, Stream, Tag, Template
from experiments.models.notice import Occasion
from experiments.notifications import create, subscriptions
from experiments.services import remote_deletion
from experiments.spec.bundle import pack_files
from portal.models import Identity
from portal.users import tokens
from tests.cast import member
from tests.factories import experiments, jobs

PRIVATE = "hush"  # in all text that is for the project's members
ENV = "planted-env-value"
PASSWORD = "planted-password"
WEBHOOK = "https://hooks.invalid/planted-webhook"  # no worker runs, so nothing is posted
ROLES = {"viewer": "viewer", "editor": "editor", "chief": "owner", "submitter": "editor"}


@dataclass
class World:
    users: dict
    rows: dict
    secrets: dict  # what nobody is ever shown, by what it is


def build(settings):
    settings.WEBHOOK_HOSTS = ["hooks.invalid"]
    project = Project.objects.create(name=f"{PRIVATE}-project", description=PRIVATE)
    users = {name: member(project, name, role) for name, role in ROLES.items()}
    users["outsider"] = User.objects.create_user("outsider")
    users["superuser"] = User.objects.create_superuser("superuser")
    member(project, "guest", "viewer")
    submitter = users["submitter"]
    submitter.set_password(PASSWORD)
    submitter.save()
    subscriptions.change(submitter, {"webhook": WEBHOOK})
    Identity.objects.create(user=submitter, issuer="https://sso.invalid", subject="1")
    Group.objects.create(name="operators")

    rows = {"project": project, "user": submitter} | _site(users)
    rows |= _experiments(rows["account"], project)
    rows["image"] = _image_key(rows["run"], submitter)
    rows["token"], token = tokens.issue(submitter, f"{PRIVATE}-token")
    document = {"env": {"KEY": ENV}}
    rows["template"] = Template.objects.create(user=submitter, name=PRIVATE, document=document)
    Template.objects.create(name="for everyone", document={})
    encrypted = rows["account"].encrypted_key
    secrets = {
        "private key": encryption.decrypt(encrypted).splitlines()[4],
        "encrypted key": encrypted[20:60],
        "token": token,
        "token's digest": rows["token"].digest,
        "password": PASSWORD,
        "password's hash": submitter.password.rpartition("$")[2],
        "webhook": WEBHOOK.rpartition("/")[2],
        "SECRET_KEY": settings.SECRET_KEY,
        "encryption key": settings.ENCRYPTION_KEY.rstrip("="),
    }
    return World(users, rows, secrets)


def _site(users):
    """A cluster behind SSH. No worker runs, so nothing connects to it."""
    cluster = Cluster.objects.create(
        name="site", host="127.0.0.1", port=1, host_keys=keys.generate_key()[1], scheduler="slurm"
    )
    Usage.add(cluster, logins=1)
    account = accounts.create_account(users["submitter"], cluster, "ada")
    admins = accounts.create_account(users["superuser"], cluster, "root")
    question = discovery.host_key_arguments(cluster, jump=False)
    scan = requests.create_for_cluster(users["superuser"], cluster, discovery.HOST_KEYS, question)
    prompts = [{"text": "Code:", "echo": False}]
    challenge = {"host": "site", "title": "", "instructions": "", "prompts": prompts}
    sign_in = requests.create(account, selftest.SIGN_IN)
    return {
        "cluster": cluster,
        "queue": cluster.queues.create(name="short", max_walltime=timedelta(hours=36)),
        "environment": cluster.environments.create(name="torch"),
        "account": account,
        "request": jobs.change(sign_in, state="asking", challenge=challenge, sealing_key="09" * 32),
        "personal": account.environments.create(name="mine", conda=ENV),
        "scan": _done(scan, keys=[cluster.host_keys]),
        "discovery": _done(requests.create(admins, discovery.QUEUES), queues=[]),
    }


def _experiments(account, project):
    """A paused search with a failed, a paused and a running run, and one that has ended."""
    spec = {"name": PRIVATE, "command": f"echo {PRIVATE}", "env": {"KEY": ENV}}
    experiment = experiments.add_experiment(account, project, search=jobs.SEARCH, **spec)
    jobs.change(experiment, state="paused", budget=5, directory="/work", notes=PRIVATE)
    code = [("train.py", ContentFile(PRIVATE.encode()))]
    jobs.change(experiment, upload=uploads.store(account.user, partial(pack_files, code)))
    Tag.objects.create(experiment=experiment, name=PRIVATE)
    create.notify_experiment(experiment, Occasion.FAILURE, "failed", PRIVATE)
    failed = experiments.add_run(experiment, f"{PRIVATE}-1", {"lr": 0.5}, 0.25, "failed")
    paused = experiments.add_run(experiment, f"{PRIVATE}-2", {"lr": 0.6}, None, "waiting")
    failed.attempts.update(is_open=False)
    jobs.change(paused, is_paused=True).attempts.all().delete()
    run = experiments.add_run(experiment, f"{PRIVATE}-3", {"lr": 0.7}, started_at=timezone.now())
    run.attempts.update(started_at=timezone.now(), timeline=jobs.TIMELINE)
    experiments.add_points(run, [1, 0.5], tag=f"{PRIVATE}/loss")
    log = experiments.add_stream(run, Stream.Kind.LOG, f"{PRIVATE}\n".encode(), rank=0)
    default_storage.save("downloads/copy", ContentFile(PRIVATE.encode()))
    ended = experiments.add_experiment(account, project, **spec)
    experiments.add_run(ended, PRIVATE, state="failed").attempts.update(is_open=False)
    ended.jobs.update(phase="closed")
    given_up = jobs.change(requests.create(account, remote_deletion.KIND), state="failed")
    return {
        "experiment": experiment,
        "ended": jobs.change(ended, state="failed", finished_at=timezone.now(), deletion=given_up),
        "run": run,
        "failed": failed,
        "paused": paused,
        "job": log.job,
        "log": log,
        "records": experiments.add_events(run, lambda writer: experiments.everything(writer, [0])),
        "fetch": _done(downloads.start(run, "1/model.pt"), copy="copy"),
        "event": Event.objects.create(experiment=experiment, kind="submitted", message=PRIVATE),
    }


def _image_key(run, user):
    listed = f"/runs/{run.pk}/tensorboard/data/plugin/images/images?run=train&tag=digits"
    return experiments.session_of(user).get(listed).json()[0]["query"].removeprefix("blob_key=")


def _done(request, **result):
    return jobs.change(request, state=Request.State.DONE, result=result)

"""The people of the tests, their cluster, and a way to run the engine in this process."""

import contextlib
import io
import os
import signal
from functools import partial

import pytest
from django.contrib.auth.models import User
from django.utils import timezone

from clusters.connections import pool, workers
from clusters.connections.accounts import create_account
from clusters.models import Account, Cluster, Lease
from experiments.engine import cycle
from experiments.files import filestore, uploads
from experiments.models import Experiment, Job, Membership, Project, Role, Run, Stream
from experiments.models.states import JobPhase
from experiments.services import submission
from experiments.spec.bundle import pack_files
from tests.services import wait_for


@pytest.fixture(autouse=True)
def no_periodic_control(monkeypatch):
    """So that a change which the engine misses makes a test fail."""
    monkeypatch.setattr(cycle, "CONTROL_INTERVAL", 10**8)


@pytest.fixture
def owner(db, settings, tmp_path):
    """A superuser, as the local cluster takes nobody else."""
    settings.MEDIA_ROOT = tmp_path / "files"
    return User.objects.create_superuser("owner")


@pytest.fixture
def project(owner):
    project = Project.objects.create(name="vision")
    Membership.objects.create(project=project, user=owner, role=Role.OWNER)
    return project


def member(project, name, role):
    user = User.objects.create_user(name)
    Membership.objects.create(project=project, user=user, role=role)
    return user


@pytest.fixture
def teammate(project):
    return member(project, "teammate", Role.EDITOR)


@pytest.fixture
def viewer(project):
    return member(project, "viewer", Role.VIEWER)


@pytest.fixture
def outsider(db):
    return User.objects.create_user("outsider")


@pytest.fixture
def account(owner, tmp_path_factory):
    cluster = Cluster.objects.create(
        name="local",
        transport="local",
        scheduler="direct",
        workdir=str(tmp_path_factory.mktemp("work")),
        slots=4,
        poll_interval=1,
        file_interval=1,
        grace_period=1,
        max_polls_per_minute=10**6,
    )
    yield create_account(owner, cluster, "owner")
    pool.close_all()
    with contextlib.suppress(Exception):  # the test may have broken its transaction
        left = Job.objects.filter(experiment__site__scheduler="direct", ended_at=None, left_at=None)
        for job in left.exclude(scheduler_id=""):
            with contextlib.suppress(OSError), open(f"/proc/{job.scheduler_id}/cmdline") as file:
                if job.name in file.read():
                    os.kill(int(job.scheduler_id), signal.SIGTERM)


@pytest.fixture
def submit(account):
    """submit(command, files={name: text}, **keys) as the owner, by default to `local`."""

    def submit(command=None, files=None, **keys):
        document = {"name": "test", "cluster": "local", **keys}
        if command:
            document["command"] = command
        if files:
            members = [(name, io.BytesIO(text.encode())) for name, text in files.items()]
            upload = uploads.store(account.user, partial(pack_files, members))
            document["code"] = {"upload": str(upload.id)}
        return submission.submit(account.user, document)

    return submit


def turn(poll=True):
    """One cycle for every account, without waiting for its intervals.

    It is a control pass only if the engine sees a need. After changing rows by hand, `wake` first.
    """
    for account in Account.with_uploads.select_related("cluster", "user"):
        workers.claim_account(account.pk)
        Lease.objects.filter(account=account).update(due_at=timezone.now())
        if poll:
            Lease.objects.filter(account=account).update(polled_at=None)
        cycle.sync(account)


def all_done():
    return not (
        Experiment.objects.filter(finished_at=None).exists()
        or Job.objects.exclude(phase=JobPhase.CLOSED).exists()
    )


@pytest.fixture
def drive(db, caplog):
    """drive(until=all finished) runs cycles until then. A step that crashes fails the test."""

    def drive(until=all_done):
        def step():
            turn()
            crashes = [record for record in caplog.records if record.exc_info]
            if crashes:
                raise crashes[0].exc_info[1]
            return until()

        def describe():
            runs = Run.objects.values_list("label", "state", "reason", "message")[:8]
            jobs = Job.objects.values_list("phase", "state", "ended_at", "comment")[:8]
            return f"the engine; runs are {list(runs)} and jobs {list(jobs)}"

        return wait_for(step, describe)

    return drive


def site_fields(site):
    """The fields of a Cluster that reaches one of the test cluster's schedulers over SSH."""
    return {
        "name": site.scheduler,
        "host": "127.0.0.1",
        "port": site.cluster.port,
        "host_keys": "\n".join(site.cluster.host_keys),
        "scheduler": site.scheduler,
        "options": dict(site.options),
        "workdir": f"{site.cluster.workdir}/qboard",
        "poll_interval": 1,
        "file_interval": 1,
        "grace_period": 5,
        "max_polls_per_minute": 10**6,
    }


@pytest.fixture
def connect(account):
    """connect(slurm) gives the owner an account on a cluster named after that scheduler."""

    def connect(site, **fields):
        cluster = Cluster.objects.create(**site_fields(site) | fields)
        made = create_account(account.user, cluster, site.cluster.user)
        site.cluster.authorize(made.public_key)
        return made

    return connect


def logs(run):
    """Each rank's log, by attempt and rank."""
    streams = Stream.objects.filter(attempt__run=run, kind="log").order_by("attempt", "rank")
    return [filestore.read(stream).decode() for stream in streams]

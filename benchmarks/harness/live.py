"""Hour-old jobs, put straight into a portal's database. `separate_portal.call` calls these.

Each has the five files of a job of one rank.
"""

import statistics
import time
from datetime import timedelta
from pathlib import Path
from typing import Any
from unittest import mock

from django.conf import settings
from django.contrib.auth.models import User
from django.db import connection, transaction
from django.db.models import Sum
from django.test import Client
from django.utils import timezone

from benchmarks.harness.gauges import expect
from benchmarks.harness.standin import line
from clusters import shell
from clusters.connections import pool, workers
from clusters.connections.accounts import create_account
from clusters.models import Account, Cluster, Lease
from experiments.engine import cycle
from experiments.jobscript import layout
from experiments.metrics import sources
from experiments.models import Attempt, Experiment, Job, Membership, Project, Run, Series, Stream
from experiments.services import submission
from portal.server import first_start

RANK_FILE = ".qboard/ranks/0@node@1"
GROUP = 10  # people in a project


def account(fields: dict[str, Any], login: str) -> str:
    """The admin's, on a new PBS cluster. Returns its public key."""
    admin = first_start.prepare()
    cluster = Cluster.objects.create(**fields | {"scheduler": "pbspro", "slots": None})
    return create_account(admin, cluster, login).public_key


def with_files(cluster: str, count: int, directory: str) -> list[tuple[int, str]]:
    """Returns each run's id, and the path of its rank's files less their ending."""
    attempts = _jobs(Account.objects.get(cluster__name=cluster), count, directory)
    for attempt in attempts:
        for stream in _streams(attempt):
            (path := Path(stream.remote_path)).parent.mkdir(parents=True, exist_ok=True)
            path.touch()
    return [(one.run_id, f"{one.directory}/{RANK_FILE}") for one in attempts]


def cycle_costs(cluster: str, count: int, writing: int, directory: str) -> dict[str, float]:
    """Add jobs, and run cycles in which the scheduler is asked and so many have new output."""
    stems = [stem for _, stem in with_files(cluster, count, directory)][:writing]
    account = Account.objects.select_related("cluster", "user").get(cluster__name=cluster)
    workers.claim_account(account.pk)
    costs = []
    for step in range(4):  # the first also logs in
        for path in (f"{stem}.{ending}" for stem in stems for ending in ("log", "jsonl")):
            with open(path, "ab") as file:
                file.write(line(path, step))
        Lease.objects.update(due_at=timezone.now(), polled_at=None)
        Cluster.objects.update(next_poll_at=None)
        before, began = points(), timezone.now()
        with mock.patch.object(shell, "run", wraps=shell.run) as run:
            cpu = time.process_time()
            cycle.sync(account)
            costs.append((time.process_time() - cpu, run.call_count))
        expect(points() - before == 2 * writing, "every new point after one cycle")
        expect(not Job.objects.exclude(checked_at__gte=began).exists(), "news of every job")
    pool.close_all()
    return {
        "seconds": statistics.median(seconds for seconds, _ in costs[1:]),
        "commands": max(commands for _, commands in costs),
        "cycles": len(costs),
    }


def points() -> int:
    return int(Series.objects.aggregate(all=Sum("count"))["all"] or 0)


def centre(clusters: int, accounts: int, jobs: int, people: int) -> list[dict[str, Any]]:
    """Each account gets `jobs`, in two experiments. Returns the people's cookies and pages."""
    first_start.prepare()
    key = Account.objects.get().public_key
    where = {"scheduler": "pbspro", "host": "login.invalid", "host_keys": key, "max_jobs": jobs}
    sites = [Cluster.objects.create(name=f"site{n}", **where) for n in range(clusters)]
    visitors = []
    for n in range(accounts):
        user = User.objects.create(username=f"user{n}")
        project, _ = Project.objects.get_or_create(name=f"group{n // GROUP}")
        Membership.objects.create(project=project, user=user, role="editor")
        account = create_account(user, sites[n % clusters], user.username)
        for half in range(2):
            run = _jobs(account, jobs // 2, f"/work/{n}-{half}", project=project.name)[0].run
        if n % (accounts // people) == 0:
            (browser := Client()).force_login(user, settings.AUTHENTICATION_BACKENDS[-1])
            cookies = {name: morsel.value for name, morsel in browser.cookies.items()}
            visitors.append({"cookies": cookies, "run": run.pk, "experiment": run.experiment_id})
    with connection.cursor() as cursor:
        cursor.execute("ANALYZE")
    return visitors[:people]


@transaction.atomic
def _jobs(account: Account, count: int, directory: str, **keys: str) -> list[Attempt]:
    plan = [{"lr": 0.001 * n, "seed": n} for n in range(count)]
    document = {"name": "benchmark", "cluster": account.cluster.name, "command": "train {{args}}"}
    experiment = submission.submit(account.user, document | keys | {"plan": plan})
    now = timezone.now()
    start = now - timedelta(hours=1)
    experiment.directory = directory
    Experiment.objects.filter(pk=experiment.pk).update(state="running", directory=directory)
    experiment.runs.update(state="running", started_at=start)
    runs = list(Run.objects.filter(experiment=experiment))
    begun = {"started_at": start, "seen_at": start}
    sent = {"phase": "accepted", "state": "running", "sent_at": start, "cpus": 1, "nodes": 1}
    jobs = Job.objects.bulk_create(
        Job(experiment=experiment, scheduler_id=f"{run.pk}.pbs", counted_to=now, **begun, **sent)
        for run in runs
    )
    # A run of that age is searched for new files once a minute.
    attempts = Attempt.objects.bulk_create(
        Attempt(run=run, job=job, number=1, scan_at=now + timedelta(seconds=run.pk % 60), **begun)
        for run, job in zip(runs, jobs, strict=True)
    )
    Stream.objects.bulk_create(stream for one in attempts for stream in _streams(one))
    return attempts


def _streams(attempt: Attempt) -> list[Stream]:
    old = {"job": attempt.job, "found_at": attempt.started_at}
    rank = {"rank": 0, "host": "node", "pid": 1, "origin": sources.of_rank(0), "attempt": attempt}
    now = timezone.now()
    return [
        Stream(kind="journal", path=layout.JOURNAL, **old),
        Stream(kind="job_log", path=layout.JOB_LOG, **old),
        Stream(kind="launch_log", path=layout.LAUNCH_LOG, attempt=attempt, **old),
        Stream(kind="log", path=f"{RANK_FILE}.log", grew_at=now, **rank, **old),
        Stream(kind="lines", path=f"{RANK_FILE}.jsonl", grew_at=now, **rank, **old),
    ]

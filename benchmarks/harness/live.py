"""Hour-old jobs, put straight into a portal's database. `separate_portal.call` calls these.

Each has the six files of a job of one rank.
"""

import random
import statistics
import time
from copy import copy
from datetime import timedelta
from itertools import product
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from django.conf import settings
from django.contrib.auth.models import User
from django.db import connection, transaction
from django.db.models import Model, Sum
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from benchmarks.harness.gauges import expect
from benchmarks.harness.standin import (
    AGE,
    PERIOD,
    RANK_FILE,
    SAMPLE_PERIOD,
    USAGE_FILE,
    line,
    sample,
)
from clusters import shell
from clusters.connections import pool, workers
from clusters.connections.accounts import create_account
from clusters.models import Account, Cluster, Lease
from experiments.engine import cycle
from experiments.engine.ingest import watchlist
from experiments.jobscript import layout
from experiments.metrics import sources, store
from experiments.models import (
    Attempt,
    Chunk,
    Experiment,
    Job,
    Membership,
    Project,
    Run,
    Series,
    Stream,
)
from experiments.models.experiment import new_key
from experiments.models.usage import NodeUsage
from experiments.readers.points import POINT
from experiments.readers.usage import NodeRecord
from experiments.services import submission
from portal.server import first_start
from portal.users import tokens

GROUP = 10  # people in a project


def account(fields: dict[str, Any], login: str) -> str:
    """The admin's, on a new PBS cluster. Returns its public key."""
    admin = first_start.prepare()
    cluster = Cluster.objects.create(**fields | {"scheduler": "pbspro", "slots": None})
    return create_account(admin, cluster, login).public_key


def with_files(cluster: str, count: int, directory: str) -> list[tuple[int, str]]:
    """Returns each run's id, and the path of its rank's files less their ending."""
    attempts = _jobs(Account.objects.get(cluster__name=cluster), count, directory)
    for stream in Stream.objects.bulk_create(it for one in attempts for it in _streams(one)):
        (path := Path(stream.remote_path)).parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    return [(one.run_id, f"{one.directory}/{RANK_FILE}") for one in attempts]


def cycle_costs(cluster: str, count: int, writing: int, directory: str) -> dict[str, float]:
    """Add jobs, and run cycles in which the scheduler is asked and so many have new output."""
    stems = [stem for _, stem in with_files(cluster, count, directory)][:writing]
    account = Account.objects.select_related("cluster", "user").get(cluster__name=cluster)
    workers.claim_account(account.pk)
    Experiment.objects.update(watched_until=timezone.now() + timedelta(hours=1))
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


def tick_costs(cluster: str, waiting: int) -> dict[str, float]:
    """Add waiting experiments. Returns the costs of a quiet cycle and of a control pass."""
    account = Account.objects.get(cluster__name=cluster)
    Cluster.objects.update(max_jobs=Job.objects.count(), poll_interval=3600)
    for n in range(waiting):
        document = {"name": "waiting", "cluster": cluster, "command": "train"}
        made = submission.submit(account.user, document)
        Experiment.objects.filter(pk=made.pk).update(directory=f"/work/waiting{n}")

    def cost(*, control: bool) -> tuple[float, int]:
        Lease.objects.update(due_at=timezone.now(), needs_control=control)
        with CaptureQueriesContext(connection) as statements:
            cpu = time.process_time()
            cycle.sync(account)
            return time.process_time() - cpu, len(statements)

    passes = [cost(control=True) for _ in range(7)][2:]
    ticks = [cost(control=False) for _ in range(60)]
    pool.close_all()
    return {
        "seconds": statistics.mean(seconds for seconds, _ in ticks),
        "statements": max(count for _, count in ticks),
        "control seconds": statistics.median(seconds for seconds, _ in passes),
        "control statements": max(count for _, count in passes),
    }


def centre(clusters: int, accounts: int, jobs: int, start: float) -> list[dict[str, Any]]:
    """Each account gets `jobs`, in two experiments. Returns what each user needs to visit them."""
    first_start.prepare()
    key = Account.objects.get().public_key
    where = {"scheduler": "pbspro", "host": "login.invalid", "host_keys": key, "max_jobs": jobs + 1}
    sites = [Cluster.objects.create(name=f"site{n}", **where) for n in range(clusters)]
    made = []
    for n in range(accounts):
        user = User.objects.create(username=f"user{n}")
        project, _ = Project.objects.get_or_create(name=f"group{n // GROUP}")
        Membership.objects.create(project=project, user=user, role="editor")
        made.append((create_account(user, sites[n % clusters], user.username), project))
    Account.objects.update(status=Account.Status.OK)
    with connection.cursor() as cursor:
        cursor.execute("SET session_replication_role = replica")  # which checks no foreign keys
        _add_first_hour(_copy_experiments(made, jobs // 2), start)
        cursor.execute("ANALYZE")
    logs = Stream.objects.filter(kind="log", attempt__run__number=1).order_by("-job__experiment")
    rows = logs.values_list("job__experiment__account", "job__experiment", "attempt__run", "pk")
    pages = {pk: dict(zip(("experiment", "run", "log"), ids, strict=True)) for pk, *ids in rows}
    return [_credentials(account) | pages[account.pk] for account, _ in made]


def _credentials(account: Account) -> dict[str, Any]:
    (browser := Client()).force_login(account.user, settings.AUTHENTICATION_BACKENDS[-1])
    return {
        "login": account.username,
        "cluster": account.cluster.name,
        "cookies": {name: morsel.value for name, morsel in browser.cookies.items()},
        "token": tokens.issue(account.user, "benchmark")[1],
    }


def _copy_experiments(accounts: list[tuple[Account, Project]], runs: int) -> Attempt:
    """One is submitted, and copied twice for each account. Returns its first attempt."""
    attempt = _jobs(accounts[0][0], runs, "/work/0-0", project=accounts[0][1].name)[0]
    Job.objects.exclude(pk=attempt.job_id).delete()
    first, copies = Experiment.objects.get(), []
    for (n, (account, project)), half in list(product(enumerate(accounts), range(2)))[1:]:
        copies.append(one := copy(first))
        one.pk, one.key, one.directory = None, new_key(), f"/work/{n}-{half}"
        one.account, one.project = account, project
    Experiment.objects.bulk_create(copies)
    Lease.objects.bulk_create(Lease(account=account) for account, _ in accounts[1:])
    _copy(Run, "experiments_experiment", first.pk, experiment_id="s.id")
    ids = {"token": "lpad(to_hex(s.id), 12, '0')", "scheduler_id": "s.id || '.pbs'"}
    _copy(Job, "experiments_run", attempt.run_id, experiment_id="s.experiment_id", **ids)
    run = "split_part(s.scheduler_id, '.', 1)::int"
    _copy(Attempt, "experiments_job", attempt.job_id, job_id="s.id", run_id=run)
    return attempt


def start_centre() -> None:
    """Spread the accounts' cycles, polls and scans, as in a portal that has run for long."""
    now = timezone.now()
    for row in Lease.objects.select_related("account__cluster"):
        due_at = now + timedelta(seconds=2 + random.uniform(0, 5))
        polled_at = due_at - timedelta(seconds=random.uniform(3, 93))
        fields = {"holder": "", "until": None, "needs_control": False, "polled_at": polled_at}
        Lease.objects.filter(pk=row.pk).update(due_at=due_at, **fields)
        background = watchlist.WatchedAttempt(0, "", now, now, has_ended=False, is_background=True)
        scan_at = watchlist.next_scan(row.account, background, due_at)
        Attempt.objects.filter(job__experiment__account=row.pk).update(scan_at=scan_at)


def _add_first_hour(attempt: Attempt, start: float) -> None:
    """Give this attempt its files, curves and samples, and copy them for all others."""
    Stream.objects.bulk_create(_streams(attempt))
    own = "CASE WHEN t.attempt_id > 0 THEN s.id END"
    _copy(Stream, "experiments_attempt", attempt.pk, attempt_id=own, job_id="s.job_id")

    points = np.zeros(AGE // PERIOD, POINT)
    points["step"] = range(len(points))
    points["time"], points["value"] = (
        start - AGE + points["step"] * PERIOD,
        1 / (points["step"] + 1),
    )
    for tag in ("loss", "accuracy"):
        origin = sources.of_rank(0)
        series = Series.objects.create(run=attempt.run, kind="lines", origin=origin, tag=tag)
        store.append(series, points, attempt=1, host="node")
    Chunk.objects.exclude(series=series).delete()
    _copy(Series, "experiments_run", attempt.run_id, run_id="s.id", experiment_id="s.experiment_id")
    _copy(Chunk, "experiments_series", series.pk, series_id="s.id")

    record = NodeRecord()
    record.add(b"begin %.2f\ndevice 0 GPU-0 81920 H100\n" % (start - AGE))
    record.add(b"".join(sample(start, n) for n in range(1, AGE // SAMPLE_PERIOD)))
    NodeUsage.objects.create(run=attempt.run, attempt=attempt, host="node", data=record.encode())
    _copy(NodeUsage, "experiments_attempt", attempt.pk, run_id="s.run_id", attempt_id="s.id")


def _copy(model: type[Model], source: str, but: int, **values: str) -> None:
    """Repeat each row `t` of the model for each row `s` of the table `source`, but one."""
    table, names = model._meta.db_table, [str(it.column) for it in model._meta.fields[1:]]
    columns = ", ".join(f'"{name}"' for name in names)
    copied = ", ".join(values.get(name, f't."{name}"') for name in names)
    with connection.cursor() as cursor:
        cursor.execute(
            f"INSERT INTO {table} ({columns}) SELECT {copied} FROM {table} t, {source} s"
            f" WHERE s.id <> {but} ORDER BY s.id, t.id"
        )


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
    sent |= {"counted_to": now, "checked_at": now}
    jobs = Job.objects.bulk_create(
        Job(
            experiment=experiment,
            token=f"{it.pk:012x}",
            scheduler_id=f"{it.pk}.pbs",
            **begun,
            **sent,
        )
        for it in runs
    )
    # A run of that age is searched for new files once a minute.
    return Attempt.objects.bulk_create(
        Attempt(run=run, job=job, number=1, scan_at=now + timedelta(seconds=run.pk % 60), **begun)
        for run, job in zip(runs, jobs, strict=True)
    )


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
        Stream(kind="usage", path=USAGE_FILE, grew_at=now, host="node", attempt=attempt, **old),
    ]

"""Fills an empty database and times its pages. The `pages` row runs it in a new process."""

import json
import statistics
import time

from django.contrib.auth.models import User
from django.core.management import call_command
from django.db import transaction
from django.test import Client

from benchmarks.harness import samples
from clusters.models import Account, Cluster
from experiments.models import Project
from tests.factories import jobs
from tests.factories.experiments import add_experiment, add_points, add_run
from tests.factories.ranks import add_ranks

REPEATS = 15


def report() -> None:
    call_command("migrate", verbosity=0)
    user = User.objects.create(username="owner")
    client, took = Client(headers={"Host": "localhost"}), {}
    client.force_login(user, "django.contrib.auth.backends.ModelBackend")
    for name, path in fill(user).items():
        took[name] = _cpu_seconds(client, path, {}, 200)
        poll = {"HX-Request": "true", "If-None-Match": client.get(path)["ETag"]}
        took[f"{name}, quiet"] = _cpu_seconds(client, path, poll, 304)
    print(json.dumps(took))


@transaction.atomic
def fill(user: User) -> dict[str, str]:
    """The pages' paths, by name."""
    cluster = Cluster.objects.create(name="site", scheduler="direct", transport="local")
    account = Account.objects.create(user=user, cluster=cluster, username="owner")
    project, paths = Project.private(user), {"home": "/"}
    for count in (10, 1000):
        running, failed = (add_ranks(account, project, count) for _ in range(2))
        jobs.change(failed, state="failed", reason="exit_code", exit_code=1)
        exits = dict.fromkeys(map(str, range(count)), 1)
        jobs.change(failed.attempts.get(), failed_rank=count - 1, rank_exits=exits)
        paths |= {f"{it.state} {count}": it.get_absolute_url() for it in (running, failed)}
    results = samples.sweep(200)
    sweep = add_experiment(account, project, plan_parameters=list(results[0][0]))
    for number, (params, metrics) in enumerate(results):
        objective, state = (metrics["val_loss"], "succeeded") if number % 2 else (None, "running")
        run = add_run(sweep, params=params, objective=objective, state=state)
        for tag, value in metrics.items():
            add_points(run, [value], tag=tag)
    return paths | {"experiment": sweep.get_absolute_url()}


def _cpu_seconds(client: Client, path: str, headers: dict[str, str], status: int) -> float:
    times = []
    for _ in range(REPEATS):
        began = time.process_time()
        response = client.get(path, headers=headers)
        times.append(time.process_time() - began)
        assert response.status_code == status, (path, response.status_code)
    return statistics.median(times)

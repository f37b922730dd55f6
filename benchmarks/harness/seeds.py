"""Finished runs, put straight into the portal's database. `Bench.seed` calls these."""

import json
import statistics
from typing import Any

import numpy as np
from django.contrib.auth.models import User
from django.db import connection, transaction
from django.utils import timezone

from benchmarks.harness import samples
from benchmarks.harness.gauges import timed
from clusters.connections.accounts import create_account
from clusters.models import Cluster
from experiments.files import filestore
from experiments.metrics import store
from experiments.models import Attempt, Experiment, Job, Run, Series, Stream
from experiments.readers import events
from experiments.readers.points import Points
from experiments.services import submission


def account(fields: dict[str, Any], login: str) -> str:
    """Returns its public key."""
    return create_account(User.objects.get(), Cluster.objects.create(**fields), login).public_key


@transaction.atomic
def long_run(count: int) -> int:
    (run,) = _runs([{}])
    _series(run, "loss", samples.curve(count))
    return run.pk


@transaction.atomic
def sweep(count: int) -> int:
    """Returns the experiment's id. Only the summaries of its series are stored."""
    results = samples.sweep(count)
    runs = _runs([params for params, _ in results])
    model = Series(run=runs[0], kind="lines", count=1)
    row = {field.column: getattr(model, field.attname) for field in Series._meta.fields[1:]}
    changes = (
        {"run_id": run.pk, "tag": tag, "name": tag, "last_text": repr(value), "last_value": value}
        for run, (_, metrics) in zip(runs, results, strict=True)
        for tag, value in metrics.items()
    )
    columns, marks = ", ".join(f'"{name}"' for name in row), ", ".join(["%s"] * len(row))
    with connection.cursor() as cursor:  # the ORM would hold the write lock for half a minute
        cursor.executemany(
            f"INSERT INTO {Series._meta.db_table} ({columns}) VALUES ({marks})",
            [list((row | change).values()) for change in changes],
        )
    return runs[0].experiment_id


@transaction.atomic
def boards(count: int) -> list[int]:
    """Runs that each wrote `samples.board_files`."""
    files = samples.board_files().items()
    readings = {node: events.read(data, {}, now=0, final=True) for node, data in files}
    runs = _runs([{}] * count)
    for run in runs:
        job = Job.objects.create(experiment=run.experiment, cpus=1, nodes=1, phase="closed")
        attempt = Attempt.objects.create(run=run, job=job, number=1, is_open=False)
        for node, reading in readings.items():
            for key, points in reading.points.items():
                _series(run, key.tag, points, node)
            stream = Stream.objects.create(job=job, attempt=attempt, kind="events", origin=node)
            filestore.write(stream, reading.records)
            stream.save()
    return [run.pk for run in runs]


def trickle(held: int, appends: int, each: int) -> dict[str, float]:
    """Small appends to a series that holds so many points already."""
    points = samples.curve(held + appends * each)
    with transaction.atomic():
        (run,) = _runs([{}])
        series = _series(run, "loss", points[:held])

    @transaction.atomic
    def append(part: Points) -> float:
        return timed(lambda: store.append(series, part, attempt=1, host=""))[0]

    seconds = statistics.mean(map(append, np.split(points[held:], appends)))
    return {"seconds": seconds, "chunks": series.chunks.count()}


def _runs(params: list[dict[str, Any]]) -> list[Run]:
    document = {"name": "benchmark", "cluster": "local", "command": "true"}
    experiment, now = submission.submit(User.objects.get(), document), timezone.now()
    experiment.runs.all().delete()
    Experiment.objects.filter(pk=experiment.pk).update(state="succeeded", finished_at=now)
    ended = {"experiment": experiment, "state": "succeeded", "started_at": now, "finished_at": now}
    return Run.objects.bulk_create(
        Run(number=number, label=f"run{number}", params_json=json.dumps(its), **ended)
        for number, its in enumerate(params, 1)
    )


def _series(run: Run, tag: str, points: Points, source: str = "events") -> Series:
    series = Series.objects.create(run=run, kind="events", origin=source, source=source, tag=tag)
    store.append(series, points, attempt=1, host="")
    return series

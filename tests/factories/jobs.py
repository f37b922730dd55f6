"""Rows as the engine would leave them, for tests that need no real job."""

from django.utils import timezone

from experiments.files import filestore
from experiments.models import Attempt, Job, Stream

MARKUP = '<script>alert("x")</script>'
SEARCH = {"method": "random", "space": {"lr": {"type": "float", "low": 0.1, "high": 1}}}
TIMELINE = {
    "version": 1,
    "seconds": 12.5,
    "events": 4200,
    "cycles": 0,
    "negotiation": {"NEGOTIATE_ALLREDUCE": 2.0},
    "operations": {"ALLREDUCE": 8.0},
    "activities": {"MPI_ALLREDUCE": 0.25},
    "tensors": [{"name": MARKUP, "seconds": 1.0, "negotiation": 0.5, "count": 3}],
    "last_ranks": {"0": 1, "1": 9},
}


def change(row, **fields):
    type(row).objects.filter(pk=row.pk).update(**fields)
    row.refresh_from_db()
    return row


def started(run, **fields):
    job = Job.objects.create(
        experiment=run.experiment, script="#!/bin/bash", cpus=1, nodes=1, phase="closed"
    )
    change(run, state="running", started_at=timezone.now())
    number = run.attempts.count() + 1
    run.attempts.update(is_open=False)
    return Attempt.objects.create(
        run=run, job=job, number=number, started_at=timezone.now(), **fields
    )


def log(attempt, data, rank=0, kind="log"):
    stream = Stream.objects.create(
        job=attempt.job,
        attempt=None if kind == "job_log" else attempt,
        kind=kind,
        path="some.log",
        rank=rank if kind == "log" else None,
        host="node",
    )
    return append(stream, data)


def append(stream, data):
    filestore.write(stream, data)
    stream.save()
    return stream

"""Runs as the engine leaves them in the database, with event files written by tensorboardX."""

import json
import math
import tempfile
from pathlib import Path

import numpy as np
from django.test import Client
from tensorboardX import SummaryWriter

from experiments.files import filestore
from experiments.metrics import store
from experiments.metrics.sources import stream_source
from experiments.models import Attempt, Experiment, Job, Run, Series, Stream
from experiments.readers import events
from experiments.readers.points import POINT
from experiments.services.submission import resolve_site
from experiments.spec import parse
from portal.users import tokens

EPOCH = 1_700_000_000


def add_experiment(account, project, **spec):
    document = {"name": "mnist", "cluster": account.cluster.name, "command": "true"} | spec
    spec = parse(document)
    return Experiment.objects.create(
        account=account,
        project=project,
        name=document["name"],
        document=spec.to_document(),
        site=resolve_site(spec, account, 1),
    )


def add_run(experiment, label=None, params=None, objective=None, state="running", **fields):
    number = experiment.runs.count() + 1
    if objective is not None:
        sign = -1 if experiment.spec.objective.goal == "max" else 1
        fields["objective_text"] = repr(objective)
        fields["score"] = sign * objective if math.isfinite(objective) else None
    run = Run.objects.create(
        experiment=experiment,
        number=number,
        label=label or f"run-{number}",
        params_json=json.dumps(params or {}),
        state=state,
        **fields,
    )
    add_attempt(run)
    return run


def add_attempt(run):
    run.attempts.update(is_open=False)
    job = Job.objects.create(experiment=run.experiment, script="#!/bin/bash\n", cpus=1, nodes=1)
    return Attempt.objects.create(run=run, job=job, number=run.attempts.count() + 1)


def add_points(run, values, source="node1", tag="loss", steps=None, attempt=1, **fields):
    """By default the steps go on from the series' last."""
    fields = {"kind": "lines", "origin": source} | fields
    series, _ = Series.objects.get_or_create(run=run, source=source, tag=tag, **fields)
    points = np.zeros(len(values), POINT)
    points["step"] = np.arange(len(values)) + series.count if steps is None else steps
    points["time"] = EPOCH + 1000 * (attempt - 1) + points["step"]
    points["value"] = values
    store.append(series, points, attempt=attempt, host="")
    return series


def add_stream(run, kind, data=b"", **fields):
    attempt = run.attempts.last()
    fields = {"attempt": attempt, "path": kind} | fields
    stream = Stream.objects.create(job=attempt.job, kind=kind, **fields)
    return grow(stream, data)


def grow(stream, data):
    filestore.write(stream, data)
    stream.save()
    return stream


def written(write):
    """The event file that `write(writer)` gives."""
    with tempfile.TemporaryDirectory() as folder:
        with SummaryWriter(folder) as writer:
            write(writer)
        return next(Path(folder).iterdir()).read_bytes()


def add_events(run, write, origin="train", stream=None):
    """Take in an event file, or more of one."""
    stream = stream or add_stream(run, Stream.Kind.EVENTS, origin=origin)
    reading = events.read(written(write), stream.reader_state, now=EPOCH, final=True)
    for key, points in reading.points.items():
        source = stream_source(stream)
        add_points(run, points["value"], source, key.tag, points["step"], kind="events")
    stream.reader_state = reading.state
    return grow(stream, reading.records)


def everything(writer, steps=range(5)):
    random = np.random.default_rng(0)
    for step in steps:
        writer.add_scalar("accuracy", step / 8, step)
        writer.add_histogram("weights", random.normal(step, 1, 500), step)
        writer.add_image("digits", random.random((3, 16, 16)), step)
        writer.add_text("notes", f"**epoch** {step}", step)


def token_of(user):
    return tokens.issue(user, "test")[1]


def client_of(user):
    headers = {"Authorization": f"Bearer {token_of(user)}"} if user else {}
    return Client(enforce_csrf_checks=True, headers=headers)


def session_of(user):
    client = Client(enforce_csrf_checks=True)
    client.force_login(user, "django.contrib.auth.backends.ModelBackend")
    return client

"""Results, as the engine would leave them."""

import re
from datetime import timedelta

import numpy as np
from django.utils import timezone

from experiments import objective
from experiments.metrics import store
from experiments.models import Series
from experiments.readers.points import POINT
from tests.factories.jobs import change


def finish(run, value, seconds=60):
    now = timezone.now()
    return change(
        run,
        state="succeeded",
        objective_text=repr(value),
        score=objective.score(run.experiment.spec.objective, value),
        started_at=now - timedelta(seconds=seconds),
        finished_at=now,
    )


def record(run, tag, values, rank=0, **fields):
    name = f"rank-{rank}"
    fields = {"kind": "lines", "origin": name, "source": name, "rank": rank} | fields
    series = Series.objects.create(run=run, tag=tag, **fields)
    points = np.array([(step, 1e9 + step, value) for step, value in enumerate(values)], POINT)
    store.append(series, points, attempt=1, host="node")
    return series


def ids(experiment, labels):
    return [experiment.runs.get(label=label).pk for label in labels]


def shown(response):
    """The labels in a page's table."""
    return re.findall(r'name="run" value="\d+" aria-label="Tick ([^"]*)"', response.text)

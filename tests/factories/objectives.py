"""Runs that report curves and end, as the engine would leave them."""

import csv
import io

from experiments import objective
from experiments.models import Run
from tests.factories.jobs import change
from tests.factories.results import record


def report(run, curves):
    """Keys are tags, or (directory, tag) for an event file. Values are numbers or lists."""
    for key, values in curves.items():
        values = values if isinstance(values, list) else [values]
        if key == "result:":
            change(run, printed_result=repr(values[0]))
        elif isinstance(key, tuple):
            record(run, key[1], values, None, kind="events", origin=key[0], source=key[0])
        else:
            record(run, key, values)


def end(run, curves):
    report(run, curves)
    remark = objective.record(run)
    Run.objects.filter(pk=run.pk).update(state="succeeded", message=remark)
    run.refresh_from_db()


def plan(submit, labels, **keys):
    experiment = submit("true", plan=[{"id": label} for label in labels], **keys)
    return experiment, {run.label: run for run in experiment.runs.all()}


def objectives(experiment):
    return {run.label: run.objective for run in experiment.runs.all()}


def address(experiment):
    return f"/api/v1/experiments/{experiment.pk}/"


def best(client, experiment):
    found = client.get(address(experiment)).json()
    label = found["best_run"] and found["best_run"]["label"]
    return label, found["objective_metric"], found["objective_goal"]


def exported(client, experiment):
    text = client.get(f"{address(experiment)}export/").getvalue().decode("utf-8-sig")
    return {row["label"]: row for row in csv.DictReader(io.StringIO(text))}

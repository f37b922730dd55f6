"""The migration that names the metric of results stored before there was one for all runs."""

import pkgutil
from importlib import import_module
from types import SimpleNamespace

import pytest
from django.apps import apps
from django.db import connection

from experiments import migrations
from experiments.models import Experiment, Series
from tests.factories.objectives import objectives, plan, report

(NAME,) = [it.name for it in pkgutil.iter_modules(migrations.__path__) if "objective" in it.name]


@pytest.mark.parametrize(
    ("first", "second", "metric", "status"),
    [
        ({"val_loss": 1}, {("validation", "epoch_loss"): 1, "loss": 2}, "val_loss", "fixed"),
        ({"loss": 1, "eval_loss": 2}, {"loss": 1}, "loss", "fixed"),
        ({"result:": 1, "loss": 2}, {"result:": 1}, "result", "fixed"),
        ({"loss": 1}, {"val_loss": 1}, "", "unseen"),
    ],
)
def test_stored_results_are_named_and_stay(first, second, metric, status, submit):
    experiment, runs = plan(submit, "ab")
    report(runs["a"], first)
    report(runs["b"], second)
    experiment.runs.update(state="succeeded", objective_text="1.0", score=1)
    names = list(Series.objects.values_list("name", flat=True))
    Series.objects.update(name="")
    migration = import_module(f"experiments.migrations.{NAME}")
    for step in (migration.name_series, migration.name_objectives):
        step(apps, SimpleNamespace(connection=connection))
    assert Experiment.objects.values_list("objective_metric", "objective_status").get() == (
        metric,
        status,
    )
    assert objectives(experiment) == {"a": 1, "b": 1}
    assert list(Series.objects.values_list("name", flat=True)) == names

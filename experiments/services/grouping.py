"""Storing which runs are one group."""

import json
from collections.abc import Mapping
from typing import Any

from django.contrib.auth.models import User
from django.db import connection, transaction

from experiments.models import Event, EventKind, Experiment, Run
from experiments.objective import recommendation
from experiments.services import locks
from experiments.spec import PlannedRun, parse
from experiments.spec.groups import Grouping
from experiments.spec.seeds import is_seed

KEYS = ("group_over", "group_seeds")


def change(experiment: Experiment, user: User, given: Mapping[str, Any]) -> None:
    """Change some of KEYS, for clones too. Callers check permission. Raises `SpecError`."""
    with locks.experiment(experiment):
        spec = parse(experiment.document | dict(given))
        changed = {key: getattr(spec, key) for key in KEYS}
        if changed.items() <= experiment.document.items():
            return
        experiment.document, experiment.spec = experiment.document | changed, spec
        experiment.save(update_fields=["document"])
        regroup(experiment)
        if spec.search:
            transaction.on_commit(lambda: recommendation.update(experiment), robust=True)
        if over := ", ".join(experiment.grouped_over):
            message = f"Runs that differ only in {over} are one group."
        else:
            message = "Every run is ranked by itself."
        Event.record(experiment, EventKind.OBJECTIVE_CHANGED, message, user=user)


def awaits_grouping(experiment: Experiment) -> bool:
    """Whether it varies a seed, and still has the ranking of a release that knew no groups."""
    is_earlier = "group_seeds" not in experiment.document and not experiment.grouped_over
    return is_earlier and any(map(is_seed, experiment.spec.varied_parameters))


def regroup(experiment: Experiment) -> None:
    """For whenever runs were added, or their parameters or the marked ones changed."""
    fields = "pk", "number", "label", "params_json", "group_number"
    runs = list(experiment.runs.order_by("number").values_list(*fields, named=True))
    grouping, planned = Grouping.of(experiment.spec), []
    if grouping.may_group(run.label + run.params_json for run in runs):
        planned = [PlannedRun(run.label, json.loads(run.params_json)) for run in runs]
    groups, names = grouping.partition(planned)
    numbers = {place: runs[group[0]].number for group in groups for place in group}
    changed = [
        (numbers.get(place), run.pk)
        for place, run in enumerate(runs)
        if run.group_number != numbers.get(place)
    ]
    if changed:
        with connection.cursor() as cursor:  # many times quicker than `bulk_update`
            table = Run._meta.db_table
            cursor.executemany(f"UPDATE {table} SET group_number = %s WHERE id = %s", changed)
    if names != experiment.grouped_over:
        experiment.grouped_over = names
        experiment.save(update_fields=["grouped_over"])

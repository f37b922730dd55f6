"""Storing which runs are one group."""

import json

from django.db import connection

from experiments.models import Experiment, Run
from experiments.spec import PlannedRun
from experiments.spec.groups import Grouping


def regroup(experiment: Experiment) -> None:
    """For whenever runs were added, or their parameters or the marked ones changed."""
    fields = "pk", "number", "label", "params_json", "group_number"
    runs = list(experiment.runs.order_by("number").values_list(*fields, named=True))
    planned = [PlannedRun(run.label, json.loads(run.params_json)) for run in runs]
    groups, names = Grouping.of(experiment.spec).partition(planned)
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

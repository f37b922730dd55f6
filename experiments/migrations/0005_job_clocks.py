import datetime
from itertools import groupby, pairwise
from operator import itemgetter
from typing import Any

from django.db import migrations, models
from django.db.models import Exists, OuterRef


def time_attempts(apps: Any, schema_editor: Any) -> None:
    """Take each run's time from its attempts. Its `started_at` and `finished_at` stay."""
    attempts, runs = (apps.get_model("experiments", name) for name in ("Attempt", "Run"))
    fields = ("pk", "run", "is_open", "started_at", "ended_at", "job__counted_to")
    begun = attempts.objects.exclude(started_at=None).order_by("run", "number").values(*fields)
    timed, cut_off = [], []
    for pk, its in groupby(begun.iterator(), itemgetter("run")):
        run = runs(pk=pk, time_spent=datetime.timedelta())
        rows: list[Any] = [*its, None]
        for row, following in pairwise(rows):
            start, end = row["started_at"], row["ended_at"]
            if end is None and row["is_open"]:
                run.running_since = start
                continue
            if end is None:
                end = max(row["job__counted_to"] or start, start)
                end = min(end, following["started_at"]) if following else end
                cut_off.append(attempts(pk=row["pk"], cut_off_at=end))
            run.time_spent += max(end - start, datetime.timedelta())
        timed.append(run)
    attempts.objects.bulk_update(cut_off, ["cut_off_at"], batch_size=200)
    runs.objects.bulk_update(timed, ["time_spent", "running_since"], batch_size=200)


def mark_earlier_runs(apps: Any, schema_editor: Any) -> None:
    reopened = apps.get_model("experiments", "Event").objects.filter(
        experiment=OuterRef("experiment"),
        kind__in=("rerun", "extend"),
        at__gte=OuterRef("finished_at"),
    )
    runs = apps.get_model("experiments", "Run").objects
    runs.filter(Exists(reopened)).update(predates_reopening=True)


class Migration(migrations.Migration):
    dependencies = [
        ("experiments", "0004_upload_contents"),
    ]

    operations = [
        migrations.AddField(
            model_name="attempt",
            name="cut_off_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="job",
            name="alive_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="job",
            name="former_scheduler",
            field=models.CharField(blank=True, max_length=20),
        ),
        migrations.AddField(
            model_name="run",
            name="clock_offset",
            field=models.DurationField(default=datetime.timedelta),
        ),
        migrations.AddField(
            model_name="run",
            name="predates_reopening",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="run",
            name="requeues",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="run",
            name="running_since",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="run",
            name="time_spent",
            field=models.DurationField(null=True),
        ),
        migrations.RunPython(time_attempts, migrations.RunPython.noop),
        migrations.RunPython(mark_earlier_runs, migrations.RunPython.noop),
    ]

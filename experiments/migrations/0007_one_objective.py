import json
import re
from typing import Any

import django.db.models.deletion
from django.db import migrations, models
from django.db.models.functions import Cast

from experiments.readers import tag_aliases


def name_series(apps: Any, editor: Any) -> None:
    series = apps.get_model("experiments", "Series").objects.using(editor.connection.alias)
    renamed = [
        series.model(pk=pk, name=name)
        for pk, tag, origin in series.filter(kind="events").values_list("pk", "tag", "origin")
        if (name := tag_aliases.name(tag, origin)) != tag
    ]
    series.bulk_update(renamed, ["name"], batch_size=200)
    # Each row changes once, or PostgreSQL would defer a check, and refuse the indexes until then.
    series.filter(name="").update(name=models.F("tag"))


def name_objectives(apps: Any, editor: Any) -> None:
    """Say what stored results are of. None of them changes."""
    alias = editor.connection.alias
    experiments = apps.get_model("experiments", "Experiment").objects.using(alias)
    runs = apps.get_model("experiments", "Run").objects.using(alias).exclude(objective_text="")
    series = apps.get_model("experiments", "Series").objects.using(alias).filter(count__gt=0)
    for pk, text in list(experiments.values_list("pk", Cast("document", models.TextField()))):
        document, measured = json.loads(text), runs.filter(experiment=pk)
        objective = document.get("objective", {})
        named = objective.get("metric", "")
        metric = named or _default_metric(measured, series)
        experiments.filter(pk=pk).update(
            objective_metric=metric,
            objective_goal=objective.get("goal", "min"),
            objective_status="fixed" if metric and measured.exists() else "unseen",
            result_metric=named if "candle" in document else "",
        )


def _default_metric(runs: Any, series: Any) -> str:
    """Each run took its `result:` line, else val_loss, else loss. Empty if they differed."""
    found = {"result"} if runs.exclude(printed_result="").exists() else set()
    from_curves = runs.filter(printed_result="")
    losses = series.filter(run__in=from_curves, tag__icontains="loss")
    by_run: dict[int, str] = {}
    for run, tag, origin in losses.values_list("run", "tag", "origin"):
        if by_run.get(run) != "val_loss":
            by_run[run] = "val_loss" if _was_val_loss(tag, origin) else "loss"
    found |= {by_run.get(run, "") for run in from_curves.values_list("pk", flat=True)}
    return found.pop() if len(found) == 1 else ""


def _was_val_loss(tag: str, origin: str) -> bool:
    directory = origin.partition(" (")[0].rpartition("/")[2].lower()
    words = set(re.findall(r"[^\W_]+", tag.lower())) - {"epoch"}
    phases = {"val", "valid", "validation"}
    is_plain = words - phases == {"loss"} and not phases.isdisjoint({directory, *words})
    return is_plain or tag.lower().endswith("/val_loss")


class Migration(migrations.Migration):
    dependencies = [
        ("experiments", "0006_token_made_by"),
    ]

    operations = [
        migrations.CreateModel(
            name="RankResult",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("rank", models.PositiveIntegerField()),
                ("text", models.CharField(max_length=32)),
            ],
            options={
                "ordering": ["rank"],
            },
        ),
        migrations.RemoveIndex(
            model_name="series",
            name="ranking",
        ),
        migrations.AddField(
            model_name="experiment",
            name="objective_goal",
            field=models.CharField(default="min", max_length=3),
        ),
        migrations.AddField(
            model_name="experiment",
            name="objective_metric",
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name="experiment",
            name="objective_status",
            field=models.CharField(
                choices=[("unseen", "Unseen"), ("seen", "Seen"), ("fixed", "Fixed")],
                default="unseen",
                max_length=10,
            ),
        ),
        migrations.AddField(
            model_name="experiment",
            name="result_metric",
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name="series",
            name="name",
            field=models.CharField(default="", max_length=700),
        ),
        migrations.RunPython(name_series, migrations.RunPython.noop),
        migrations.RunPython(name_objectives, migrations.RunPython.noop),
        migrations.AddIndex(
            model_name="series",
            index=models.Index(fields=["experiment", "name", "last_value", "run"], name="ranking"),
        ),
        migrations.AddIndex(
            model_name="series",
            index=models.Index(fields=["experiment", "name", "origin"], name="origins"),
        ),
        migrations.AddField(
            model_name="rankresult",
            name="run",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="rank_results",
                to="experiments.run",
            ),
        ),
        migrations.AddConstraint(
            model_name="rankresult",
            constraint=models.UniqueConstraint(fields=("run", "rank"), name="one_rank_result"),
        ),
    ]

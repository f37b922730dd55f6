import django.db.models.deletion
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.migrations.state import StateApps
from django.db.models import Max

UNFINISHED = ("continuation", "retry", "requeued", "cut_off")


def find_reruns(apps: StateApps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """An attempt that follows one which ended for good was a rerun, or is about to be."""
    Run = apps.get_model("experiments", "Run")
    Attempt = apps.get_model("experiments", "Attempt")
    ended = Attempt.objects.filter(is_open=False).exclude(started_at=None)
    ended = ended.exclude(outcome__in=UNFINISHED).order_by()
    waiting = ended.filter(run__state__in=("waiting", "queued", "running"))
    for run, number in waiting.values_list("run").annotate(Max("number")):
        Run.objects.filter(pk=run).update(first_attempt=number + 1)
    if schema_editor.connection.vendor == "postgresql":  # or it cannot build the new index
        schema_editor.execute("SET CONSTRAINTS ALL IMMEDIATE")


class Migration(migrations.Migration):
    dependencies = [("experiments", "0015_usage")]

    operations = [
        migrations.AddField(
            model_name="run", name="first_attempt", field=models.PositiveIntegerField(default=1)
        ),
        migrations.AddField(
            model_name="run", name="continued_directory", field=models.TextField(blank=True)
        ),
        migrations.AddField(
            model_name="run",
            name="continues",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="experiments.run",
            ),
        ),
        migrations.RunPython(find_reruns, migrations.RunPython.noop),
    ]

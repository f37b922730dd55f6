import django.db.models.deletion
import django.utils.timezone
from django.apps.registry import Apps
from django.db import migrations, models


def subscribe(apps: Apps, _editor: object) -> None:
    """Whoever is told of silent runs is told of idle GPUs too."""
    for it in apps.get_model("experiments", "Subscription").objects.all():
        if "silence" in it.occasions:
            it.occasions.insert(it.occasions.index("silence") + 1, "idle_gpu")
            it.save(update_fields=["occasions"])


def unsubscribe(apps: Apps, _editor: object) -> None:
    for it in apps.get_model("experiments", "Subscription").objects.all():
        it.occasions = [occasion for occasion in it.occasions if occasion != "idle_gpu"]
        it.save(update_fields=["occasions"])


class Migration(migrations.Migration):
    dependencies = [
        ("experiments", "0014_provenance"),
    ]

    operations = [
        migrations.AddField(
            model_name="deletedjob",
            name="hours",
            field=models.JSONField(default=list),
        ),
        migrations.AlterField(
            model_name="notice",
            name="occasion",
            field=models.CharField(
                choices=[
                    ("finish", "An experiment finishes"),
                    ("failure", "An experiment, or the first of its runs, fails"),
                    ("nan", "A loss becomes NaN or infinite"),
                    ("silence", "A run or one of its ranks goes silent"),
                    ("idle_gpu", "A GPU sits idle"),
                    ("sign_in", "Work waits for you to sign in to a cluster"),
                ],
                max_length=10,
            ),
        ),
        migrations.CreateModel(
            name="NodeUsage",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("host", models.CharField(max_length=255)),
                ("read_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("seconds", models.FloatField(default=0)),
                ("cpu_seconds", models.FloatField(default=0)),
                ("requested_cpu_seconds", models.FloatField(default=0)),
                ("peak_memory_bytes", models.BigIntegerField(null=True)),
                ("gpu_seconds", models.FloatField(default=0)),
                ("busy_gpu_seconds", models.FloatField(default=0)),
                ("peak_gpu_memory_bytes", models.BigIntegerField(null=True)),
                ("idle_seconds", models.FloatField(default=0)),
                ("all_idle_seconds", models.FloatField(default=0)),
                ("data", models.BinaryField(default=b"")),
                (
                    "attempt",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="node_usage",
                        to="experiments.attempt",
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="node_usage",
                        to="experiments.run",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
                "indexes": [
                    models.Index(
                        condition=models.Q(("idle_seconds__gt", 0)),
                        fields=["read_at"],
                        name="idle_gpus",
                    )
                ],
                "constraints": [
                    models.UniqueConstraint(fields=("attempt", "host"), name="one_node_usage")
                ],
            },
        ),
        migrations.RunPython(subscribe, unsubscribe),
    ]

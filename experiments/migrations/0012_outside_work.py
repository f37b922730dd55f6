import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("clusters", "0003_scheduler_choices"),
        ("experiments", "0011_plain_field_names"),
    ]

    operations = [
        migrations.AddField(
            model_name="experiment",
            name="origin",
            field=models.CharField(
                choices=[
                    ("submitted", "Submitted"),
                    ("attached", "Attached"),
                    ("imported", "Imported"),
                ],
                default="submitted",
                max_length=10,
            ),
        ),
        migrations.AddField(
            model_name="job",
            name="given_name",
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name="job",
            name="went_on_printing",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="job",
            name="log_paths",
            field=models.JSONField(default=list),
        ),
        migrations.AddField(
            model_name="job",
            name="restarts",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="job",
            name="submitted_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="job",
            name="tracking",
            field=models.CharField(
                choices=[("journal", "Journal"), ("scheduler", "Scheduler"), ("none", "None")],
                default="journal",
                max_length=10,
            ),
        ),
        migrations.AddField(
            model_name="job",
            name="work_directory",
            field=models.TextField(blank=True),
        ),
        migrations.CreateModel(
            name="EarlierFile",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("path", models.TextField()),
                ("size", models.PositiveBigIntegerField()),
                ("checksum", models.CharField(max_length=10)),
                ("seen_at", models.DateTimeField()),
                (
                    "experiment",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="earlier_files",
                        to="experiments.experiment",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="SeenJob",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("scheduler_id", models.CharField(max_length=200)),
                ("name", models.TextField()),
                ("task_number", models.CharField(blank=True, max_length=20)),
                ("directory", models.TextField()),
                ("log_paths", models.JSONField(default=list)),
                ("hosts", models.JSONField(default=list)),
                ("started_at", models.DateTimeField()),
                ("ended_at", models.DateTimeField(null=True)),
                (
                    "account",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="clusters.account",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
    ]

import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("experiments", "0018_deleted_job_ids")]

    operations = [
        migrations.AddField(
            "experiment",
            "parent",
            models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="steps",
                to="experiments.experiment",
            ),
        ),
        migrations.AddField("experiment", "awaits_parent", models.BooleanField(default=False)),
        migrations.AddField(
            "run",
            "input_run",
            models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="experiments.run",
            ),
        ),
        migrations.AddField("job", "awaits", models.JSONField(blank=True, default=list)),
    ]

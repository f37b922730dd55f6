from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("experiments", "0016_resumed_runs"),
    ]

    operations = [
        migrations.AddField(
            model_name="experiment",
            name="grouped_over",
            field=models.JSONField(blank=True, default=list),
        ),
        migrations.AddField(
            model_name="run",
            name="group_number",
            field=models.PositiveIntegerField(blank=True, null=True),
        ),
    ]

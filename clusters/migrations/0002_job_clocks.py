import datetime

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("clusters", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="lease",
            name="answered_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="lease",
            name="clock_offset",
            field=models.DurationField(default=datetime.timedelta),
        ),
        migrations.AddField(
            model_name="lease",
            name="clock_origin",
            field=models.FloatField(null=True),
        ),
        migrations.AddField(
            model_name="lease",
            name="is_ending_jobs",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="lease",
            name="scheduled_at",
            field=models.DateTimeField(null=True),
        ),
    ]

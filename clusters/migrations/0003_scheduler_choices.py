from django.db import migrations, models

import clusters.models.site


class Migration(migrations.Migration):
    dependencies = [
        ("clusters", "0002_job_clocks"),
    ]

    operations = [
        migrations.AlterField(
            model_name="cluster",
            name="scheduler",
            field=models.CharField(choices=clusters.models.site.scheduler_choices, max_length=20),
        ),
    ]

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("experiments", "0017_groups")]

    operations = [
        migrations.AddField(
            model_name="deletedjob",
            name="scheduler_id",
            field=models.CharField(blank=True, default="", max_length=200),
        ),
    ]

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("experiments", "0021_recommended_run")]

    operations = [
        migrations.AddField(
            model_name="job",
            name="scheduler_cluster",
            field=models.CharField(blank=True, default="", max_length=200),
        ),
        migrations.AlterField(
            model_name="deletedexperiment",
            name="gpus_per_node",
            field=models.FloatField(default=0),
        ),
    ]

import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("experiments", "0020_watched_until")]

    operations = [
        migrations.AddField(
            model_name="experiment",
            name="recommended_run",
            field=models.ForeignKey(
                db_constraint=False,
                editable=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="experiments.run",
            ),
        ),
    ]

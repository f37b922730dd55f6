from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("experiments", "0007_one_objective")]

    operations = [
        migrations.AlterField(
            model_name="experiment",
            name="layout_version",
            field=models.PositiveSmallIntegerField(default=2),
        ),
    ]

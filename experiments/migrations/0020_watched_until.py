from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("experiments", "0019_steps")]

    operations = [
        migrations.AddField(
            model_name="experiment",
            name="watched_until",
            field=models.DateTimeField(blank=True, null=True),
        ),
    ]

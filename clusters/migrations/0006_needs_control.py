from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("clusters", "0005_account_labels"),
    ]

    operations = [
        migrations.AddField(
            model_name="lease",
            name="needs_control",
            field=models.BooleanField(default=False),
        ),
    ]

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("experiments", "0003_encrypt_env"),
    ]

    operations = [
        migrations.AddField(
            model_name="experiment",
            name="needs_code_check",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="upload",
            name="content_hash",
            field=models.CharField(blank=True, max_length=64),
        ),
        migrations.AddField(
            model_name="upload",
            name="left_out",
            field=models.JSONField(default=list),
        ),
    ]

import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("portal", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="identity",
            name="confirmed_at",
            field=models.DateTimeField(
                default=django.utils.timezone.now, editable=False, null=True
            ),
        ),
        migrations.AddField(
            model_name="identity",
            name="encrypted_refresh_token",
            field=models.TextField(blank=True, editable=False),
        ),
        migrations.AddField(
            model_name="identity",
            name="refresh_expires_at",
            field=models.DateTimeField(editable=False, null=True),
        ),
    ]

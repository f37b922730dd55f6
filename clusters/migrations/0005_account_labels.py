from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("clusters", "0004_connect_and_own_environments"),
    ]

    operations = [
        migrations.AlterField(
            model_name="account",
            name="allocation",
            field=models.CharField(
                blank=True,
                help_text="The scheduler's -A or --account, for experiments that name none.",
                max_length=100,
                verbose_name="account to charge",
            ),
        ),
        migrations.AlterField(
            model_name="account",
            name="status",
            field=models.CharField(
                choices=[
                    ("untested", "Not tested"),
                    ("ok", "Connected"),
                    ("unreachable", "Unreachable"),
                    ("needs_sign_in", "Needs sign-in"),
                    ("refused", "Login refused"),
                    ("suspended", "Suspended"),
                ],
                default="untested",
                editable=False,
                max_length=20,
            ),
        ),
    ]

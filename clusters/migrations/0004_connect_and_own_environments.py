import django.core.validators
import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("clusters", "0003_scheduler_choices"),
    ]

    operations = [
        migrations.AddField(
            model_name="account",
            name="test_failure",
            field=models.TextField(blank=True, editable=False),
        ),
        migrations.AddField(
            model_name="cluster",
            name="own_ssh",
            field=models.JSONField(default=dict, editable=False),
        ),
        migrations.AlterField(
            model_name="account",
            name="workdir",
            field=models.CharField(
                blank=True,
                help_text="Leave empty for the cluster's.",
                max_length=300,
                validators=[
                    django.core.validators.RegexValidator(
                        "\\A(?!\\$\\{?USER\\b)(~/|/|\\$[A-Za-z_][A-Za-z0-9_]*(/|\\Z)|\\$\\{[A-Za-z_][A-Za-z0-9_]*\\}(/|\\Z))([A-Za-z0-9._+@/-]|\\{user\\}|\\$USER\\b|\\$\\{USER\\})*\\Z",
                        "Start with /, ~/ or a variable such as $SCRATCH, and use only letters, digits and . _ + @ - /: schedulers mishandle other characters. {user} or $USER is the login name.",
                    )
                ],
                verbose_name="work directory",
            ),
        ),
        migrations.AlterField(
            model_name="cluster",
            name="host",
            field=models.CharField(
                blank=True,
                max_length=253,
                validators=[
                    django.core.validators.RegexValidator(
                        "\\A([A-Za-z0-9_][A-Za-z0-9._+-]*|[0-9A-Fa-f]*:[0-9A-Fa-f]*:[0-9A-Fa-f:.]*)\\Z",
                        "Give a host name or address, with no user or port.",
                    )
                ],
            ),
        ),
        migrations.AlterField(
            model_name="cluster",
            name="jump_host",
            field=models.CharField(
                blank=True,
                max_length=253,
                validators=[
                    django.core.validators.RegexValidator(
                        "\\A([A-Za-z0-9_][A-Za-z0-9._+-]*|[0-9A-Fa-f]*:[0-9A-Fa-f]*:[0-9A-Fa-f:.]*)\\Z",
                        "Give a host name or address, with no user or port.",
                    )
                ],
            ),
        ),
        migrations.AlterField(
            model_name="cluster",
            name="workdir",
            field=models.CharField(
                default="~/qboard",
                help_text="On a file system that the compute nodes share. {user} is the login name.",
                max_length=300,
                validators=[
                    django.core.validators.RegexValidator(
                        "\\A(?!\\$\\{?USER\\b)(~/|/|\\$[A-Za-z_][A-Za-z0-9_]*(/|\\Z)|\\$\\{[A-Za-z_][A-Za-z0-9_]*\\}(/|\\Z))([A-Za-z0-9._+@/-]|\\{user\\}|\\$USER\\b|\\$\\{USER\\})*\\Z",
                        "Start with /, ~/ or a variable such as $SCRATCH, and use only letters, digits and . _ + @ - /: schedulers mishandle other characters. {user} or $USER is the login name.",
                    )
                ],
                verbose_name="work directory",
            ),
        ),
        migrations.AlterField(
            model_name="environment",
            name="name",
            field=models.CharField(
                max_length=50,
                validators=[
                    django.core.validators.RegexValidator(
                        "\\A[A-Za-z0-9_.+-]+\\Z",
                        "Use only letters, digits and . _ + -, as in pytorch-2.3.",
                    )
                ],
            ),
        ),
        migrations.CreateModel(
            name="PersonalEnvironment",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "name",
                    models.CharField(
                        max_length=50,
                        validators=[
                            django.core.validators.RegexValidator(
                                "\\A[A-Za-z0-9_.+-]+\\Z",
                                "Use only letters, digits and . _ + -, as in pytorch-2.3.",
                            )
                        ],
                    ),
                ),
                ("is_default", models.BooleanField(default=False)),
                (
                    "modules",
                    models.TextField(blank=True, help_text="Loaded in this order, one on a line."),
                ),
                (
                    "conda",
                    models.CharField(
                        blank=True, help_text="A name or prefix to activate.", max_length=300
                    ),
                ),
                (
                    "venv",
                    models.CharField(
                        blank=True, help_text="A virtual environment's path.", max_length=300
                    ),
                ),
                (
                    "setup",
                    models.TextField(
                        blank=True, help_text="Bash. A failing command fails the run."
                    ),
                ),
                (
                    "container",
                    models.CharField(
                        blank=True,
                        help_text="An Apptainer image that each rank runs in.",
                        max_length=300,
                    ),
                ),
                (
                    "launcher_args",
                    models.JSONField(
                        blank=True,
                        default=dict,
                        help_text='Flags by launcher: {"mpirun": "-bind-to none"}',
                    ),
                ),
                (
                    "account",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="environments",
                        to="clusters.account",
                    ),
                ),
            ],
            options={
                "ordering": ["account", "name"],
                "constraints": [
                    models.UniqueConstraint(
                        fields=("account", "name"), name="one_personal_environment"
                    )
                ],
            },
        ),
    ]

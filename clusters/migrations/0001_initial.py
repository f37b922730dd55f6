import django.core.validators
import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Account",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "username",
                    models.CharField(
                        max_length=100,
                        validators=[
                            django.core.validators.RegexValidator(
                                "\\A[A-Za-z0-9_][A-Za-z0-9._@-]*\\Z", "That is not a login name."
                            )
                        ],
                        verbose_name="login name",
                    ),
                ),
                (
                    "allocation",
                    models.CharField(
                        blank=True,
                        help_text="Charged when an experiment names none.",
                        max_length=100,
                    ),
                ),
                (
                    "workdir",
                    models.CharField(
                        blank=True,
                        help_text="Leave empty for the cluster's.",
                        max_length=300,
                        validators=[
                            django.core.validators.RegexValidator(
                                "\\A(~/|/)[A-Za-z0-9._+@/-]*(\\{user\\}[A-Za-z0-9._+@/-]*)*\\Z",
                                "Start with / or ~/, and use only letters, digits and . _ + @ - /: schedulers mishandle other characters. {user} stands for the login name.",
                            )
                        ],
                        verbose_name="work directory",
                    ),
                ),
                ("encrypted_key", models.TextField(blank=True, editable=False)),
                ("public_key", models.TextField(blank=True, editable=False)),
                ("certificate", models.TextField(blank=True, editable=False)),
                ("is_interactive", models.BooleanField(default=False, editable=False)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("untested", "Untested"),
                            ("ok", "Ok"),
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
                ("problem", models.TextField(blank=True, editable=False)),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="accounts",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "ordering": ["cluster", "username"],
            },
        ),
        migrations.CreateModel(
            name="Cluster",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.SlugField(help_text="What experiment files call it.", unique=True)),
                ("description", models.CharField(blank=True, max_length=300)),
                (
                    "transport",
                    models.CharField(
                        choices=[
                            ("ssh", "SSH, with a key for each account"),
                            (
                                "openssh",
                                "The system's ssh, as the portal's Unix user (superusers only)",
                            ),
                            ("local", "This machine, as the portal's Unix user (superusers only)"),
                        ],
                        default="ssh",
                        max_length=10,
                    ),
                ),
                (
                    "host",
                    models.CharField(
                        blank=True,
                        max_length=253,
                        validators=[
                            django.core.validators.RegexValidator(
                                "\\A[A-Za-z0-9:][A-Za-z0-9._:-]*\\Z",
                                "Give a host name or address, with no user or port.",
                            )
                        ],
                    ),
                ),
                (
                    "port",
                    models.PositiveIntegerField(
                        default=22,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(65535),
                        ],
                    ),
                ),
                (
                    "host_keys",
                    models.TextField(
                        blank=True, help_text="The pinned public keys, one on a line."
                    ),
                ),
                (
                    "jump_host",
                    models.CharField(
                        blank=True,
                        max_length=253,
                        validators=[
                            django.core.validators.RegexValidator(
                                "\\A[A-Za-z0-9:][A-Za-z0-9._:-]*\\Z",
                                "Give a host name or address, with no user or port.",
                            )
                        ],
                    ),
                ),
                (
                    "jump_port",
                    models.PositiveIntegerField(
                        default=22,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(65535),
                        ],
                    ),
                ),
                ("jump_host_keys", models.TextField(blank=True)),
                (
                    "scheduler",
                    models.CharField(
                        choices=[
                            ("slurm", "slurm"),
                            ("gridengine", "gridengine"),
                            ("pbspro", "pbspro"),
                            ("torque", "torque"),
                            ("cobalt", "cobalt"),
                            ("direct", "direct"),
                        ],
                        max_length=20,
                    ),
                ),
                (
                    "options",
                    models.JSONField(
                        blank=True, default=dict, help_text="The scheduler's site settings."
                    ),
                ),
                (
                    "directives",
                    models.TextField(blank=True, help_text="Added to every job, one on a line."),
                ),
                (
                    "workdir",
                    models.CharField(
                        default="~/qboard",
                        help_text="On a file system that the compute nodes share. {user} is the login name.",
                        max_length=300,
                        validators=[
                            django.core.validators.RegexValidator(
                                "\\A(~/|/)[A-Za-z0-9._+@/-]*(\\{user\\}[A-Za-z0-9._+@/-]*)*\\Z",
                                "Start with / or ~/, and use only letters, digits and . _ + @ - /: schedulers mishandle other characters. {user} stands for the login name.",
                            )
                        ],
                        verbose_name="work directory",
                    ),
                ),
                ("needs_allocation", models.BooleanField(default=False)),
                (
                    "max_jobs",
                    models.PositiveIntegerField(
                        default=50,
                        help_text="Jobs that one account may have in the scheduler. More wait in the portal.",
                        validators=[django.core.validators.MinValueValidator(1)],
                    ),
                ),
                (
                    "slots",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="CPUs that all accounts' jobs may hold at once. Meant for the direct scheduler.",
                        null=True,
                        validators=[django.core.validators.MinValueValidator(1)],
                    ),
                ),
                (
                    "poll_interval",
                    models.PositiveIntegerField(
                        default=30,
                        help_text="Seconds between one account's questions to the scheduler.",
                        validators=[django.core.validators.MinValueValidator(1)],
                    ),
                ),
                (
                    "max_polls_per_minute",
                    models.PositiveIntegerField(
                        default=120,
                        help_text="For all accounts together.",
                        validators=[django.core.validators.MinValueValidator(1)],
                    ),
                ),
                (
                    "file_interval",
                    models.PositiveIntegerField(
                        default=5,
                        help_text="Seconds between reads of logs and metrics.",
                        validators=[django.core.validators.MinValueValidator(1)],
                    ),
                ),
                (
                    "grace_period",
                    models.PositiveIntegerField(
                        default=120,
                        help_text="Seconds to wait for files that the shared file system shows late.",
                    ),
                ),
                (
                    "paused",
                    models.BooleanField(
                        default=False,
                        help_text="Submit nothing. Jobs already sent are still followed.",
                    ),
                ),
                (
                    "maintenance",
                    models.BooleanField(default=False, help_text="Do not connect at all."),
                ),
                ("next_poll_at", models.DateTimeField(editable=False, null=True)),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Worker",
            fields=[
                ("name", models.CharField(max_length=100, primary_key=True, serialize=False)),
                ("seen_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="Lease",
            fields=[
                (
                    "account",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="lease",
                        serialize=False,
                        to="clusters.account",
                    ),
                ),
                ("holder", models.CharField(blank=True, max_length=100)),
                ("epoch", models.PositiveBigIntegerField(default=0)),
                ("until", models.DateTimeField(null=True)),
                ("due_at", models.DateTimeField(db_index=True, null=True)),
                ("polled_at", models.DateTimeField(null=True)),
                ("poll_problem", models.TextField(blank=True)),
                ("failures", models.PositiveIntegerField(default=0)),
            ],
        ),
        migrations.AddField(
            model_name="account",
            name="cluster",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="accounts",
                to="clusters.cluster",
            ),
        ),
        migrations.CreateModel(
            name="Environment",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.SlugField()),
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
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="environments",
                        to="clusters.cluster",
                    ),
                ),
            ],
            options={
                "ordering": ["cluster", "name"],
            },
        ),
        migrations.CreateModel(
            name="Queue",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100)),
                ("is_default", models.BooleanField(default=False)),
                ("min_nodes", models.PositiveIntegerField(blank=True, null=True)),
                ("max_nodes", models.PositiveIntegerField(blank=True, null=True)),
                ("min_walltime", models.DurationField(blank=True, help_text="HH:MM:SS", null=True)),
                ("max_walltime", models.DurationField(blank=True, help_text="HH:MM:SS", null=True)),
                (
                    "default_walltime",
                    models.DurationField(blank=True, help_text="HH:MM:SS", null=True),
                ),
                (
                    "default_ranks_per_node",
                    models.PositiveIntegerField(
                        default=1, validators=[django.core.validators.MinValueValidator(1)]
                    ),
                ),
                ("max_cpus_per_node", models.PositiveIntegerField(blank=True, null=True)),
                ("max_gpus_per_node", models.PositiveIntegerField(blank=True, null=True)),
                (
                    "max_memory_mb",
                    models.PositiveIntegerField(
                        blank=True, null=True, verbose_name="max memory per node (MB)"
                    ),
                ),
                (
                    "max_jobs",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="For each account.",
                        null=True,
                        validators=[django.core.validators.MinValueValidator(1)],
                    ),
                ),
                (
                    "directives",
                    models.TextField(blank=True, help_text="Added to its jobs, one on a line."),
                ),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="queues",
                        to="clusters.cluster",
                    ),
                ),
            ],
            options={
                "ordering": ["cluster", "name"],
            },
        ),
        migrations.CreateModel(
            name="Request",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("kind", models.CharField(max_length=30)),
                ("arguments", models.JSONField(default=dict)),
                ("result", models.JSONField(default=dict)),
                ("error", models.TextField(blank=True)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("waiting", "Waiting"),
                            ("serving", "Serving"),
                            ("asking", "Asking"),
                            ("done", "Done"),
                            ("failed", "Failed"),
                        ],
                        db_index=True,
                        default="waiting",
                        max_length=10,
                    ),
                ),
                ("worker", models.CharField(blank=True, max_length=100)),
                (
                    "created_at",
                    models.DateTimeField(db_index=True, default=django.utils.timezone.now),
                ),
                ("due_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("sent_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("deadline", models.DateTimeField()),
                ("challenge", models.JSONField(default=dict)),
                ("sealing_key", models.CharField(blank=True, max_length=64)),
                ("sealed_answer", models.TextField(blank=True)),
                (
                    "account",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="requests",
                        to="clusters.account",
                    ),
                ),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="requests",
                        to="clusters.cluster",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Usage",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("hour", models.DateTimeField()),
                ("logins", models.PositiveIntegerField(default=0)),
                ("scheduler_calls", models.PositiveIntegerField(default=0)),
                ("points", models.PositiveBigIntegerField(default=0)),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="usage",
                        to="clusters.cluster",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "usage",
                "ordering": ["-hour"],
            },
        ),
        migrations.AddConstraint(
            model_name="account",
            constraint=models.UniqueConstraint(fields=("user", "cluster"), name="one_account"),
        ),
        migrations.AddConstraint(
            model_name="environment",
            constraint=models.UniqueConstraint(
                fields=("cluster", "name"), name="one_environment_name"
            ),
        ),
        migrations.AddConstraint(
            model_name="environment",
            constraint=models.UniqueConstraint(
                condition=models.Q(("is_default", True)),
                fields=("cluster",),
                name="one_default_environment",
                violation_error_message="This cluster already has a default environment. It can have one.",
            ),
        ),
        migrations.AddConstraint(
            model_name="queue",
            constraint=models.UniqueConstraint(fields=("cluster", "name"), name="one_queue_name"),
        ),
        migrations.AddConstraint(
            model_name="queue",
            constraint=models.UniqueConstraint(
                condition=models.Q(("is_default", True)),
                fields=("cluster",),
                name="one_default_queue",
                violation_error_message="This cluster already has a default queue. It can have one.",
            ),
        ),
        migrations.AddConstraint(
            model_name="usage",
            constraint=models.UniqueConstraint(fields=("cluster", "hour"), name="one_usage_hour"),
        ),
    ]

"""The admin's description of a site."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.core.exceptions import ValidationError
from django.core.validators import (
    EMPTY_VALUES,
    MaxValueValidator,
    MinValueValidator,
    RegexValidator,
)
from django.db import models
from django.utils.text import get_text_list

from clusters import schedulers
from clusters.models import validators, walltime_steps

host_name = RegexValidator(
    r"\A([A-Za-z0-9_][A-Za-z0-9._+-]*|[0-9A-Fa-f]*:[0-9A-Fa-f]*:[0-9A-Fa-f:.]*)\Z",
    "Give a host name or address, with no user or port.",
)
plain_path = RegexValidator(
    r"\A(?!\$\{?USER\b)(~/|/|\$[A-Za-z_][A-Za-z0-9_]*(/|\Z)|\$\{[A-Za-z_][A-Za-z0-9_]*\}(/|\Z))"
    r"([A-Za-z0-9._+@/-]|\{user\}|\$USER\b|\$\{USER\})*\Z",
    "Start with /, ~/ or a variable such as $SCRATCH, and use only letters, digits and "
    ". _ + @ - /: schedulers mishandle other characters. {user} or $USER is the login name.",
)
port_number = [MinValueValidator(1), MaxValueValidator(65535)]

# A preset starts the name of a queue with this when it knows the limits but not the name.
PLACEHOLDER = "FILL-IN"
# Uploaded results belong to a stand-in cluster of this name. It is never listed or connected to.
UPLOADS = "(upload)"


def scheduler_choices() -> list[tuple[str, str]]:
    """Migrations record this function and not its result, so a new scheduler needs none."""
    return [(name, name) for name in schedulers.NAMES]


# Pairs of a queue's fields, of which the first cannot exceed the second.
_ORDERED = (
    ("min_nodes", "max_nodes"),
    ("min_walltime", "max_walltime"),
    ("min_walltime", "default_walltime"),
    ("default_walltime", "max_walltime"),
    ("default_ranks_per_node", "max_cpus_per_node"),
)


def lines(text: str) -> tuple[str, ...]:
    return tuple(line.strip() for line in text.splitlines() if line.strip())


def one_default(noun: str) -> models.UniqueConstraint:
    return models.UniqueConstraint(
        fields=["cluster"],
        condition=models.Q(is_default=True),
        name=f"one_default_{noun}",
        violation_error_message=f"This cluster already has a default {noun}. It can have one.",
    )


@contextmanager
def errors_for_field(field: str) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        raise ValidationError({field: error}) from None


class _RealClusters(models.Manager["Cluster"]):
    def get_queryset(self) -> models.QuerySet["Cluster"]:
        return super().get_queryset().exclude(name=UPLOADS)


class Cluster(models.Model):
    class Transport(models.TextChoices):
        SSH = "ssh", "SSH, with a key for each account"
        OPENSSH = "openssh", "The system's ssh, as the portal's Unix user (superusers only)"
        LOCAL = "local", "This machine, as the portal's Unix user (superusers only)"

    name = models.SlugField(unique=True, help_text="What experiment files call it.")
    description = models.CharField(max_length=300, blank=True)
    transport = models.CharField(max_length=10, choices=Transport, default=Transport.SSH)
    host = models.CharField(max_length=253, blank=True, validators=[host_name])
    port = models.PositiveIntegerField(default=22, validators=port_number)
    host_keys = models.TextField(blank=True, help_text="The pinned public keys, one on a line.")
    jump_host = models.CharField(max_length=253, blank=True, validators=[host_name])
    jump_port = models.PositiveIntegerField(default=22, validators=port_number)
    jump_host_keys = models.TextField(blank=True)
    # The `config` file and `agent` socket that `qboard connect` named. No form or preset sets it.
    own_ssh = models.JSONField(default=dict, editable=False)

    scheduler = models.CharField(max_length=20, choices=scheduler_choices)
    options = models.JSONField(default=dict, blank=True, help_text="The scheduler's site settings.")
    directives = models.TextField(blank=True, help_text="Added to every job, one on a line.")
    workdir = models.CharField(
        "work directory",
        max_length=300,
        default="~/qboard",
        validators=[plain_path],
        help_text="On a file system that the compute nodes share. {user} is the login name.",
    )
    needs_allocation = models.BooleanField(default=False)

    max_jobs = models.PositiveIntegerField(
        default=50,
        validators=[MinValueValidator(1)],
        help_text="Jobs that one account may have in the scheduler. More wait in the portal.",
    )
    slots = models.PositiveIntegerField(
        null=True,
        blank=True,
        validators=[MinValueValidator(1)],
        help_text="CPUs that all accounts' jobs may hold at once. Meant for the direct scheduler.",
    )
    poll_interval = models.PositiveIntegerField(
        default=30,
        validators=[MinValueValidator(1)],
        help_text="Seconds between one account's questions to the scheduler.",
    )
    max_polls_per_minute = models.PositiveIntegerField(
        default=120, validators=[MinValueValidator(1)], help_text="For all accounts together."
    )
    file_interval = models.PositiveIntegerField(
        default=5,
        validators=[MinValueValidator(1)],
        help_text="Seconds between reads of logs and metrics.",
    )
    grace_period = models.PositiveIntegerField(
        default=120,
        help_text="Seconds to wait for files that the shared file system shows late.",
    )

    paused = models.BooleanField(
        default=False, help_text="Submit nothing. Jobs already sent are still followed."
    )
    maintenance = models.BooleanField(default=False, help_text="Do not connect at all.")
    next_poll_at = models.DateTimeField(null=True, editable=False)

    objects = _RealClusters()
    with_uploads = models.Manager["Cluster"]()

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        self.directives = "\n".join(lines(self.directives))
        self.options = {} if self.options in EMPTY_VALUES else self.options
        for field in ("host_keys", "jump_host_keys"):
            with errors_for_field(field):
                setattr(self, field, validators.host_key_lines(getattr(self, field)))
        if self.jump_host and self.acts_as_portal:
            why = "Only the ssh transport uses this. For openssh, set ProxyJump in ~/.ssh/config."
            raise ValidationError({"jump_host": why})
        if self.scheduler == "direct" and self.slots is None:
            why = "With no scheduler to share the machine, say how many CPUs jobs may hold at once."
            raise ValidationError({"slots": why})
        if self.scheduler in schedulers.NAMES:
            with errors_for_field("options"):
                validators.check_options(self.scheduler, self.options)
            with errors_for_field("directives"):
                validators.check_directives(self.scheduler, lines(self.directives))

    @property
    def is_uploads(self) -> bool:
        return self.name == UPLOADS

    @property
    def acts_as_portal(self) -> bool:
        return self.transport != self.Transport.SSH

    @property
    def is_draft(self) -> bool:
        """Only its address is known. The first self-test finds its scheduler."""
        return not self.scheduler

    @property
    def lacks_host(self) -> bool:
        return not self.host and self.transport != self.Transport.LOCAL

    @property
    def lacks_host_keys(self) -> bool:
        unpinned = not self.host_keys or bool(self.jump_host and not self.jump_host_keys)
        return unpinned and self.transport == self.Transport.SSH

    @property
    def unfilled(self) -> str:
        """What an administrator must still do before jobs can be sent, if anything."""
        tasks = ["fill in its host"] * self.lacks_host
        tasks += ["confirm its host keys"] * self.lacks_host_keys
        tasks += ["finish connecting it"] * self.is_draft
        tasks += [
            f"give queue {queue} its real name"
            for queue in self.queues.all()
            if queue.name.startswith(PLACEHOLDER)
        ]
        if not tasks:
            return ""
        todo = get_text_list([*tasks], "and")
        return f"Cluster {self} is not set up yet. An administrator must {todo}."


class Queue(models.Model):
    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="queues")
    name = models.CharField(max_length=100)
    is_default = models.BooleanField(default=False)
    min_nodes = models.PositiveIntegerField(null=True, blank=True)
    max_nodes = models.PositiveIntegerField(null=True, blank=True)
    min_walltime = models.DurationField(null=True, blank=True, help_text="HH:MM:SS")
    max_walltime = models.DurationField(null=True, blank=True, help_text="HH:MM:SS")
    max_walltime_by_nodes = models.TextField(
        blank=True,
        default="",
        db_default="",
        help_text="Shorter limits for some sizes of job, one on a line: 10-24 03:00:00",
    )
    default_walltime = models.DurationField(null=True, blank=True, help_text="HH:MM:SS")
    default_ranks_per_node = models.PositiveIntegerField(
        default=1, validators=[MinValueValidator(1)]
    )
    max_cpus_per_node = models.PositiveIntegerField(null=True, blank=True)
    max_gpus_per_node = models.PositiveIntegerField(null=True, blank=True)
    max_memory_mb = models.PositiveIntegerField("max memory per node (MB)", null=True, blank=True)
    max_jobs = models.PositiveIntegerField(
        null=True, blank=True, validators=[MinValueValidator(1)], help_text="For each account."
    )
    directives = models.TextField(blank=True, help_text="Added to its jobs, one on a line.")

    class Meta:
        ordering = ["cluster", "name"]
        constraints = [
            models.UniqueConstraint(fields=["cluster", "name"], name="one_queue_name"),
            one_default("queue"),
        ]

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        self.directives = "\n".join(lines(self.directives))
        with errors_for_field("name"):
            validators.check_name("queue", self.name)
        self.max_walltime_by_nodes = "\n".join(lines(self.max_walltime_by_nodes))
        with errors_for_field("max_walltime_by_nodes"):
            walltime_steps.read(self.max_walltime_by_nodes)
        for low, high in _ORDERED:
            least, most = getattr(self, low), getattr(self, high)
            if least is not None and most is not None and least > most:
                why = f"This is less than {low.replace('_', ' ')}, which is {least}."
                raise ValidationError({high: why})
        if self.cluster_id:
            with errors_for_field("directives"):
                validators.check_directives(self.cluster.scheduler, lines(self.directives))

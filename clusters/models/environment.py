"""Software that a run can ask for by name: a cluster's for everyone, or one user's own."""

import re

from django.core.exceptions import ValidationError
from django.core.validators import EMPTY_VALUES, RegexValidator
from django.db import models

from clusters.models import validators
from clusters.models.account import Account
from clusters.models.site import Cluster, errors_for_field, lines, one_default

environment_name = RegexValidator(
    r"\A[A-Za-z0-9_.+-]+\Z", "Use only letters, digits and . _ + -, as in pytorch-2.3."
)

_LOAD_COMMAND = re.compile(r"\A(?:module\s+(?:load|add)|ml(?:\s+(?:load|add))?(?!\s+purge))\s+")
_OTHER_COMMAND = re.compile(r"\A(?:module|ml|source|export|conda|\.)\s|[;&|]")


class BaseEnvironment(models.Model):
    """Its parts apply in the order of these fields."""

    name = models.CharField(max_length=50, validators=[environment_name])
    is_default = models.BooleanField(default=False)
    modules = models.TextField(blank=True, help_text="Loaded in this order, one on a line.")
    conda = models.CharField(max_length=300, blank=True, help_text="A name or prefix to activate.")
    venv = models.CharField(max_length=300, blank=True, help_text="A virtual environment's path.")
    setup = models.TextField(blank=True, help_text="Bash. A failing command fails the run.")
    container = models.CharField(
        max_length=300, blank=True, help_text="An Apptainer image that each rank runs in."
    )
    launcher_args = models.JSONField(
        default=dict, blank=True, help_text='Flags by launcher: {"mpirun": "--bind-to none"}'
    )

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return self.name

    @property
    def parts(self) -> list[str]:
        """What it loads, by name."""
        return [it for it in (*lines(self.modules), self.conda, self.venv, self.container) if it]

    def clean_for(self, cluster: Cluster | None) -> None:
        with errors_for_field("modules"):
            self.modules = "\n".join(name for it in lines(self.modules) for name in _modules(it))
        self.setup = self.setup.replace("\r\n", "\n")  # browsers send CRLF, which bash cannot read
        self.venv = self.venv.removesuffix("/bin/activate")
        self.launcher_args = {} if self.launcher_args in EMPTY_VALUES else self.launcher_args
        if cluster:
            with errors_for_field("launcher_args"):
                validators.check_launcher_args(cluster.scheduler, self.launcher_args)


class Environment(BaseEnvironment):
    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="environments")

    class Meta:
        ordering = ["cluster", "name"]
        constraints = [
            models.UniqueConstraint(fields=["cluster", "name"], name="one_environment_name"),
            one_default("environment"),
        ]

    def clean(self) -> None:
        self.clean_for(self.cluster if self.cluster_id else None)


class PersonalEnvironment(BaseEnvironment):
    """Only its account's user sees it, and it runs only under their login."""

    account = models.ForeignKey(Account, models.CASCADE, related_name="environments")

    class Meta:
        ordering = ["account", "name"]
        constraints = [
            models.UniqueConstraint(fields=["account", "name"], name="one_personal_environment")
        ]

    def clean(self) -> None:
        if not self.account_id:
            return
        self.clean_for(self.account.cluster)
        if self.account.environments.exclude(pk=self.pk).filter(name=self.name).exists():
            why = f"You already have an environment {self} on {self.account.cluster}."
            raise ValidationError({"name": why})


def _modules(line: str) -> list[str]:
    """The names on a line, which may have been pasted with its `module load`."""
    names = _LOAD_COMMAND.sub("", line)
    if _OTHER_COMMAND.search(names):
        raise ValidationError(
            f"{line!r} is not a module's name. Put commands in the set-up script."
        )
    return names.split()

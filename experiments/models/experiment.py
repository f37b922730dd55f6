import secrets
import uuid
from functools import cached_property
from typing import ClassVar

from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils import timezone

from clusters.models import Account, Request
from experiments.jobscript.layout import LAYOUT_VERSION
from experiments.models.event import EventKind
from experiments.models.fields import DocumentField, ExactJSONField
from experiments.models.project import Project, RestrictedQuerySet
from experiments.models.states import UNFINISHED, ExperimentState
from experiments.spec import Spec, parse


def new_key() -> str:
    return secrets.token_hex(8)


class Upload(models.Model):
    """A checked gzip tar of code."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="uploads")
    archive = models.FileField(upload_to="uploads")
    files = models.PositiveIntegerField()
    size = models.PositiveBigIntegerField()  # unpacked
    content_hash = models.CharField(max_length=64, blank=True)  # see `uploads.content_hash`
    left_out = models.JSONField(default=list)  # names of ignored files and folders
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return str(self.id)


class Experiment(models.Model):
    """A frozen spec and frozen code: one run, a plan or a search. Or work that began elsewhere."""

    EXPERIMENT_PATH: ClassVar[str] = ""

    class Origin(models.TextChoices):
        SUBMITTED = "submitted"  # through qboard
        ATTACHED = "attached"  # a job or an array that was sent by hand
        IMPORTED = "imported"  # folders of results

    class ObjectiveStatus(models.TextChoices):
        UNSEEN = "unseen"  # no run that has ended has reported the metric
        SEEN = "seen"  # one has; the metric stays unless a run reports a better suited one
        FIXED = "fixed"  # ranked by an earlier release, so only an editor ranks it again

    project = models.ForeignKey(Project, models.PROTECT, related_name="experiments")
    account = models.ForeignKey(Account, models.PROTECT, related_name="experiments")
    name = models.CharField(max_length=200)
    origin = models.CharField(max_length=10, choices=Origin, default=Origin.SUBMITTED)
    document = DocumentField()  # the experiment file without its plan, which became the runs
    site = models.JSONField()  # what the cluster's description added; see `jobscript.site`
    warnings = models.JSONField(default=list)
    upload = models.ForeignKey(Upload, models.PROTECT, null=True, blank=True)

    # A step: the experiment that `after` names, and whether that has still to succeed
    parent = models.ForeignKey("self", models.SET_NULL, null=True, blank=True, related_name="steps")
    awaits_parent = models.BooleanField(default=False)

    key = models.CharField(max_length=32, unique=True, default=new_key)
    layout_version = models.PositiveSmallIntegerField(default=LAYOUT_VERSION)
    # Absolute, and always qboard's own. A submitted experiment gets it once its code is frozen.
    directory = models.TextField(blank=True)
    freeze_tries = models.PositiveIntegerField(default=0)
    commit = models.CharField(max_length=64, blank=True)
    code_hash = models.CharField(max_length=64, blank=True)  # of the frozen code's content
    needs_code_check = models.BooleanField(default=False)  # before it starts more runs

    state = models.CharField(
        max_length=10, choices=ExperimentState, default=ExperimentState.WAITING, db_index=True
    )
    reason = models.CharField(max_length=30, blank=True)  # why it starts no more runs
    message = models.TextField(blank=True)
    empty_jobs = models.PositiveIntegerField(default=0)  # packed jobs in a row that started no run
    budget = models.PositiveIntegerField(default=0)  # runs that a search may make in all
    # A run of the setting that a search expects to be best; see `objective.recommendation`
    recommended_run = models.ForeignKey(
        "Run", models.DO_NOTHING, null=True, editable=False, db_constraint=False, related_name="+"
    )
    prior = ExactJSONField(default=list)  # a warm start: [params, score or None for failed]
    # What all its runs are ranked by: the file's metric, or else the one chosen for it
    objective_metric = models.TextField(blank=True)
    objective_goal = models.CharField(max_length=3, default="min")
    objective_status = models.CharField(
        max_length=10, choices=ObjectiveStatus, default=ObjectiveStatus.UNSEEN
    )
    result_metric = models.TextField(blank=True)  # what a CANDLE model's `result:` was said to be
    # The seeds and marked parameters that vary within its groups. Empty if every run is alone.
    grouped_over = models.JSONField(default=list, blank=True)
    # Restored from a backup, and not yet compared with the jobs on the cluster
    is_unreconciled = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True, blank=True)
    watched_until = models.DateTimeField(null=True, blank=True)  # see `services.watching`

    notes = models.TextField(blank=True)
    archived_at = models.DateTimeField(null=True, blank=True)
    # The latest attempt to delete it along with its files on the cluster
    deletion = models.ForeignKey(Request, models.SET_NULL, null=True, blank=True, related_name="+")
    logs_expired_at = models.DateTimeField(null=True, blank=True)  # see `services.retention`
    points_expired_at = models.DateTimeField(null=True, blank=True)

    objects: ClassVar[RestrictedQuerySet["Experiment"]] = RestrictedQuerySet.as_manager()  # type: ignore[assignment]

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("experiment", args=[self.pk])

    @cached_property
    def spec(self) -> Spec:
        return parse(self.document)

    @property
    def finished(self) -> bool:
        return self.state not in UNFINISHED

    @property
    def is_submitted(self) -> bool:
        """If not, qboard has neither its code nor its command, and can start nothing for it."""
        return self.origin == self.Origin.SUBMITTED

    @property
    def expected_directory(self) -> str:
        """Its directory on the cluster, or where that will be once its code is frozen."""
        return self.directory or f"{self.account.work_path.rstrip('/')}/{self.key}"

    @property
    def ranked_by(self) -> str:
        """The objective's metric and direction, such as "val_loss, minimised"."""
        return f"{self.objective_metric or 'objective'}, {self.objective_goal}imised"

    @property
    def has_lost_points(self) -> bool:
        """Whether retention has removed any. `points_expired_at` is only set once all are gone."""
        return self.events.filter(run=None, kind=EventKind.POINTS_REMOVED).exists()

    @property
    def is_being_deleted(self) -> bool:
        request = self.deletion
        return request is not None and request.is_open and request.deadline > timezone.now()


class Tag(models.Model):
    """An experiment's label. It starts with those of its file."""

    EXPERIMENT_PATH: ClassVar[str] = "experiment__"

    experiment = models.ForeignKey(Experiment, models.CASCADE, related_name="tags")
    name = models.CharField(max_length=200, db_index=True)

    objects: ClassVar[RestrictedQuerySet["Tag"]] = RestrictedQuerySet.as_manager()  # type: ignore[assignment]

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["experiment", "name"], name="one_tag")]

    def __str__(self) -> str:
        return self.name

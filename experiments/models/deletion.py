"""What is kept of a deleted experiment: who deleted it, and what its jobs cost."""

from django.conf import settings
from django.contrib.auth.models import User
from django.db import models
from django.utils import timezone

from clusters.models import Cluster
from experiments.models.project import Project


class DeletedExperiment(models.Model):
    id = models.BigIntegerField(primary_key=True)  # the experiment's
    name = models.CharField(max_length=200)
    submitter = models.CharField(max_length=150)
    project = models.ForeignKey(Project, models.SET_NULL, null=True, related_name="deleted")
    project_name = models.CharField(max_length=160)  # for when the project is gone too
    cluster = models.ForeignKey(Cluster, models.SET_NULL, null=True, related_name="+")
    gpus_per_node = models.FloatField(default=0)  # the mean over its node-hours
    directory = models.TextField(blank=True)
    files_removed = models.BooleanField(default=False)
    user = models.ForeignKey(
        settings.AUTH_USER_MODEL,
        models.SET_NULL,
        null=True,
        related_name="+",
        verbose_name="deleted by",
    )
    at = models.DateTimeField(default=timezone.now)
    is_swept = models.BooleanField(default=False)  # its stored files have been removed

    class Meta:
        ordering = ["-at"]

    def __str__(self) -> str:
        return self.name

    @classmethod
    def visible_to(cls, user: User) -> models.QuerySet["DeletedExperiment"]:
        """Visible to those who saw the experiments: superusers, submitters and project members."""
        if user.is_superuser:
            return cls.objects.all()
        shared = models.Q(project__in=Project.objects.restrict(user))
        return cls.objects.filter(shared | models.Q(submitter=user.username))


class DeletedJob(models.Model):
    experiment = models.ForeignKey(DeletedExperiment, models.CASCADE, related_name="jobs")
    token = models.CharField(max_length=12)
    scheduler_id = models.CharField(max_length=200, blank=True, default="")
    started_at = models.DateTimeField(null=True)
    node_seconds = models.FloatField()
    hours = models.JSONField(default=list)  # used and requested: see `metrics.accounting`

    def __str__(self) -> str:
        return self.token

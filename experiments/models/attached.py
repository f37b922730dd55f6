"""What tells an attached job's files from others in the same directory."""

from django.db import models

from clusters.models import Account
from experiments.models.experiment import Experiment


class SeenJob(models.Model):
    """One start of a job that the user sent by hand, attached or not.

    These tell which jobs can have written a file. One is dropped once it has ended before every
    attached job that is still followed. Times are by the cluster's clock.
    """

    account = models.ForeignKey(Account, models.CASCADE, related_name="+")
    scheduler_id = models.CharField(max_length=200)
    name = models.TextField()
    task_number = models.CharField(max_length=20, blank=True)  # Slurm numbers each task as a job
    directory = models.TextField()
    log_paths = models.JSONField(default=list)
    hosts = models.JSONField(default=list)
    started_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True)  # or when it was first missing from the listing

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.scheduler_id


class EarlierFile(models.Model):
    """A file that was in a queued job's directory when the job was attached."""

    experiment = models.ForeignKey(Experiment, models.CASCADE, related_name="earlier_files")
    path = models.TextField()
    size = models.PositiveBigIntegerField()
    checksum = models.CharField(max_length=10)  # of its last bytes
    seen_at = models.DateTimeField()  # by the cluster's clock

    def __str__(self) -> str:
        return self.path

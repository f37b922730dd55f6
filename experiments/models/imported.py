"""What an import has seen of a folder of results."""

from django.db import models

from experiments.models.job import Job
from experiments.readers.results.files import ResultFile


class ImportedFolder(models.Model):
    """The folder is its job's `work_directory`."""

    job = models.OneToOneField(Job, models.CASCADE, related_name="imported")
    machine = models.CharField(max_length=255, blank=True)  # that it was uploaded from, if known
    listing = models.JSONField(default=dict)  # `files`, as it is stored
    unread = models.JSONField(default=list)  # each a `Chain` of the files that have no stream yet
    has_config = models.BooleanField(default=False)  # if not, a tracker gives the parameters
    mlflow_state = models.TextField(blank=True)  # running, failed or killed

    def __str__(self) -> str:
        return self.job.work_directory

    @property
    def files(self) -> dict[str, ResultFile]:
        """By absolute path."""
        return {path: ResultFile(*fields) for path, fields in self.listing.items()}

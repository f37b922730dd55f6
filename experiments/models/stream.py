import hashlib
import posixpath
from typing import ClassVar

from django.db import models
from django.utils import timezone

from experiments.models.job import Attempt, Job
from experiments.models.project import RestrictedQuerySet
from experiments.models.run import Run


def digest(data: bytes) -> bytes:
    """As long as `data`, which may be a printed credential and so is not kept itself."""
    return hashlib.shake_128(data).digest(len(data))


class Stream(models.Model):
    """A growing file on the cluster, and how far it has been read."""

    EXPERIMENT_PATH: ClassVar[str] = "job__experiment__"

    class Kind(models.TextChoices):
        """Those that the portal treats specially. `readers.kinds` has all that give curves."""

        JOURNAL = "journal"  # the job's record of starts and exits
        JOB_LOG = "job_log"  # what the scheduler caught of the script's own output
        LAUNCH_LOG = "launch_log"  # an attempt's set-up and launcher
        LOG = "log"  # one rank's
        LINES = "lines"  # QBOARD_METRICS
        EVENTS = "events"
        TIMELINE = "timeline"  # the summary, which is replaced rather than appended to
        PROVENANCE = "provenance"  # see `remote/provenance.sh`
        USAGE = "usage"  # one node's samples

    LOGS = (Kind.JOB_LOG, Kind.LAUNCH_LOG, Kind.LOG)

    job = models.ForeignKey(Job, models.CASCADE, related_name="streams")
    attempt = models.ForeignKey(Attempt, models.CASCADE, null=True, related_name="streams")
    kind = models.CharField(max_length=10)
    path = models.TextField()  # absolute, or below the attempt's directory, or else the job's
    rank = models.PositiveIntegerField(null=True)
    host = models.CharField(max_length=255, blank=True)
    pid = models.PositiveIntegerField(null=True)
    origin = models.CharField(max_length=400, blank=True)  # of its series
    tracker_run = models.CharField(
        max_length=200, blank=True, default=""
    )  # its id in W&B or MLflow
    earlier_bytes = models.PositiveBigIntegerField(default=0)  # it held before the attempt began
    settings = models.JSONField(default=dict)  # see `metrics.recorded_settings`

    offset = models.PositiveBigIntegerField(default=0)  # consumed by its reader
    seen = models.PositiveBigIntegerField(default=0)  # fetched: also a cut line or record
    final_size = models.PositiveBigIntegerField(null=True)
    is_done = models.BooleanField(default=False)
    fingerprint = models.BinaryField(default=b"")  # a `digest` of the bytes just before `offset`
    reader_state = models.JSONField(default=dict)
    encrypted_lines = models.TextField(blank=True)  # of that state; see `engine.ingest.storing`
    pace = models.FloatField(null=True)  # CPU seconds for each byte of its last large read
    rewritten = models.JSONField(null=True)  # after the file was replaced: series begun again
    shifts = models.JSONField(default=dict)  # by series: the step that its counting runs on from
    found_at = models.DateTimeField(default=timezone.now)
    grew_at = models.DateTimeField(null=True)
    tried_at = models.DateTimeField(null=True)  # to read it; the longest wait is read first

    # Kept in the file store: a log's text, or an event file's non-scalar records
    stored = models.PositiveBigIntegerField(default=0)
    held = models.PositiveIntegerField(default=0)  # seen, not stored: may start a credential
    tail = models.BinaryField(default=b"")  # the end of a log that passed the cap of version 0.1

    objects: ClassVar[RestrictedQuerySet["Stream"]] = RestrictedQuerySet.as_manager()  # type: ignore[assignment]

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.path

    @property
    def remote_path(self) -> str:
        return posixpath.join((self.attempt or self.job).directory, self.path)

    @property
    def read_from(self) -> int:
        """A read takes in the fingerprint, which shows whether the file was overwritten."""
        return self.offset - len(self.fingerprint)


class MetricsFolder(models.Model):
    """A folder that is searched for an attempt's files, as its job resolved `metrics.paths`."""

    attempt = models.ForeignKey(Attempt, models.CASCADE, related_name="folders")
    path = models.TextField(db_index=True)
    since = models.FloatField()  # when the attempt started, by the file system's clock

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.path


class PendingReread(models.Model):
    """A tag whose patterns have changed, and a run whose stored logs are not yet read again."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="pending_rereads")
    tag = models.CharField(max_length=255)

    def __str__(self) -> str:
        return self.tag

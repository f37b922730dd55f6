"""What runs ran with. Equal runs share the rows and the files that describe them."""

import hashlib
import json
from typing import Self

from django.db import models

from experiments.models.experiment import Experiment
from experiments.models.fields import ExactJSONField
from experiments.models.job import Attempt


class Record(models.Model):
    """A description of software or of GPUs, which never changes. See `readers.provenance`."""

    digest = models.CharField(max_length=64, unique=True)
    data = ExactJSONField()

    def __str__(self) -> str:
        return self.digest

    @classmethod
    def of(cls, data: object) -> Self:
        digest = hashlib.sha256(json.dumps(data).encode()).hexdigest()
        return cls.objects.defer("data").get_or_create(digest=digest, defaults={"data": data})[0]


class AttemptRecord(models.Model):
    attempt = models.ForeignKey(Attempt, models.CASCADE, related_name="records")
    host = models.CharField(max_length=255, blank=True)  # of the GPUs; empty for the software
    record = models.ForeignKey(Record, models.PROTECT, related_name="uses")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["attempt", "host"], name="one_record")]

    def __str__(self) -> str:
        return self.host or "software"


class CodeCopy(models.Model):
    """The portal's copy of frozen code from git or from a path. See `files.code_copies`."""

    experiment = models.OneToOneField(Experiment, models.CASCADE, related_name="code_copy")
    archive = models.FileField(db_index=True)  # named after its content

    def __str__(self) -> str:
        return str(self.archive)

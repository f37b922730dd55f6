from functools import cached_property

from django.db import models
from django.utils import timezone

from experiments.models.job import Attempt
from experiments.models.run import Run
from experiments.readers.usage import NodeRecord


class NodeUsage(models.Model):
    """What one attempt used on one node. The columns are derived from `data`, for queries."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="node_usage")
    attempt = models.ForeignKey(Attempt, models.CASCADE, related_name="node_usage", db_index=False)
    host = models.CharField(max_length=255)
    read_at = models.DateTimeField(default=timezone.now)

    seconds = models.FloatField(default=0)
    cpu_seconds = models.FloatField(default=0)
    requested_cpu_seconds = models.FloatField(default=0)
    peak_memory_bytes = models.BigIntegerField(null=True)
    gpu_seconds = models.FloatField(default=0)  # over the GPUs whose utilisation is known
    busy_gpu_seconds = models.FloatField(default=0)
    peak_gpu_memory_bytes = models.BigIntegerField(null=True)
    # For how long its GPUs have been idle: the one that has been longest, and all of them
    idle_seconds = models.FloatField(default=0)
    all_idle_seconds = models.FloatField(default=0)

    data = models.BinaryField(default=b"")

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["attempt", "host"], name="one_node_usage")]
        indexes = [
            models.Index(
                fields=["read_at"], condition=models.Q(idle_seconds__gt=0), name="idle_gpus"
            )
        ]

    def __str__(self) -> str:
        return self.host

    @cached_property
    def record(self) -> NodeRecord:
        return NodeRecord.decode(self.data)

"""Store what the sampler on a node has written, and stop a run whose GPUs are idle."""

import re

from django.db.models import Min
from django.utils import timezone

from experiments.diagnosis.pace import duration
from experiments.models import Attempt, Stream
from experiments.models.states import Reason
from experiments.models.usage import NodeUsage

_FILE = re.compile(r"\.qboard/(?:\d+/)?ranks/usage@([\w-]{1,255})", re.ASCII)


def host_of(path: str) -> str | None:
    """The node whose samples a file holds, if it is such a file."""
    return found[1] if (found := _FILE.fullmatch(path)) else None


def save(stream: Stream, lines: bytes) -> None:
    attempt = stream.attempt
    assert attempt
    keys = {"run_id": attempt.run_id, "attempt": attempt, "host": stream.host}
    row = NodeUsage.objects.filter(**keys).first() or NodeUsage(**keys)
    record = row.record
    record.add(lines)
    if not record.began:
        return
    asked = stream.job.experiment.site["run"]
    row.data, row.read_at, row.seconds = (
        record.encode(),
        timezone.now(),
        record.until - record.began,
    )
    row.cpu_seconds, row.peak_memory_bytes = record.totals[0], record.peak_memory
    row.requested_cpu_seconds = row.seconds * asked["ranks_per_node"] * asked["cpus_per_rank"]
    gpus = [gpu.overall for gpu in record.gpus.values()]
    row.gpu_seconds = sum(it.seconds for it in gpus if it.percent is not None)
    row.busy_gpu_seconds = sum(it.seconds * (it.percent or 0) / 100 for it in gpus)
    row.peak_gpu_memory_bytes = max(
        (it.memory for it in gpus if it.memory is not None), default=None
    )
    idle = [gpu.idle_seconds for gpu in record.gpus.values() if asked["gpus_per_node"]] or [0]
    row.idle_seconds, row.all_idle_seconds = max(idle), min(idle)
    row.save()
    limit = stream.job.experiment.spec.metrics.stop_on_idle_gpu
    if limit and row.all_idle_seconds >= limit and attempt.is_open and not attempt.end_seen_at:
        _stop_if_all_are_idle(attempt, limit, asked["nodes"])


def _stop_if_all_are_idle(attempt: Attempt, limit: int, nodes: int) -> None:
    """A run that works on any of its GPUs goes on, and so does one with a node that is unknown."""
    rows = attempt.node_usage.all()
    idle = rows.aggregate(least=Min("all_idle_seconds"))["least"]
    if idle >= limit and rows.count() >= nodes:
        attempt.run.stop(Reason.IDLE_GPU, f"Its GPUs had been idle for {duration(idle)}.")

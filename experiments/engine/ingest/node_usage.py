"""Store what the sampler on a node has written, and stop a run whose GPUs are idle."""

import re
from collections.abc import Sequence

from django.db.models import Min
from django.utils import timezone

from experiments.diagnosis.pace import duration
from experiments.jobscript.gpus import of_run as gpus_of_run
from experiments.models import Attempt, Stream, changed_columns
from experiments.models.states import Reason
from experiments.models.usage import NodeUsage

_FILE = re.compile(r"\.qboard/(?:\d+/)?ranks/usage@([\w-]{1,255})", re.ASCII)


def host_of(path: str) -> str | None:
    """The node whose samples a file holds, if it is such a file."""
    return found[1] if (found := _FILE.fullmatch(path)) else None


def save(samples: Sequence[tuple[Stream, bytes]]) -> None:
    """Each is a node's stream, and its new lines."""
    if not samples:
        return
    stored = NodeUsage.objects.filter(attempt__in={stream.attempt_id for stream, _ in samples})
    rows = {(row.attempt_id, row.host): row for row in changed_columns.tracked(stored)}
    updated = {}
    for stream, lines in samples:
        attempt, host = stream.attempt, stream.host
        assert attempt
        if (key := (attempt.pk, host)) not in rows:
            rows[key] = NodeUsage(run_id=attempt.run_id, attempt=attempt, host=host)
        rows[key].record.add(lines)
        if rows[key].record.began:
            updated[key] = attempt
            _summarise(rows[key], stream)
    changed_columns.save(rows[key] for key in updated if rows[key].pk)
    NodeUsage.objects.bulk_create([rows[key] for key in updated if not rows[key].pk], 500)
    for key, attempt in updated.items():
        experiment = attempt.job.experiment
        limit, is_running = experiment.spec.metrics.stop_on_idle_gpu, not attempt.end_seen_at
        if limit and rows[key].all_idle_seconds >= limit and attempt.is_open and is_running:
            _stop_if_all_are_idle(attempt, limit, experiment.site["run"]["nodes"])


def _summarise(row: NodeUsage, stream: Stream) -> None:
    record = row.record
    site = stream.job.experiment.site
    asked = site["run"]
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
    idle = [gpu.idle_seconds for gpu in record.gpus.values() if gpus_of_run(site)] or [0]
    row.idle_seconds, row.all_idle_seconds = max(idle), min(idle)


def _stop_if_all_are_idle(attempt: Attempt, limit: int, nodes: int) -> None:
    """A run that works on any of its GPUs goes on, and so does one with a node that is unknown."""
    rows = attempt.node_usage.all()
    idle = rows.aggregate(least=Min("all_idle_seconds"))["least"]
    if idle >= limit and rows.count() >= nodes:
        attempt.run.stop(Reason.IDLE_GPU, f"Its GPUs had been idle for {duration(idle)}.")

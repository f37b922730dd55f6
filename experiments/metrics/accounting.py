"""What jobs used against what they asked for, in hours."""

from collections.abc import Iterator
from typing import NamedTuple

from django.db.models import Count, F, FloatField, QuerySet, Sum

from experiments.models import Job
from experiments.models.usage import NodeUsage


class Hours(NamedTuple):
    cpu_hours_requested: float = 0
    cpu_hours_used: float = 0
    memory_gb_hours_requested: float = 0
    memory_gb_hours_used: float = 0  # at each run's peak, which is what a request must cover
    gpu_hours_requested: float = 0
    gpu_hours_used: float = 0


def by_job(jobs: QuerySet[Job]) -> Iterator[tuple[int, Hours]]:
    """Only what was measured counts, on both sides: a sampled node, a GPU that gave its
    utilisation, and memory that was asked for."""
    rows = NodeUsage.objects.filter(attempt__job__in=jobs.values("pk")).order_by()
    keys = ("pk", "node_seconds", "nodes")
    sizes = ("ranks_per_node", "cpus_per_rank", "memory_mb", "gpus_per_node")
    found = rows.values_list(
        *(f"attempt__job__{key}" for key in keys),
        *(f"attempt__job__experiment__site__resources__{key}" for key in sizes),
    ).annotate(
        hosts=Count("host", distinct=True),
        cpu=Sum("cpu_seconds"),
        held=Sum(F("peak_memory_bytes") * F("seconds"), output_field=FloatField()),
        gpu=Sum("gpu_seconds"),
        busy=Sum("busy_gpu_seconds"),
    )
    for pk, charged, nodes, ranks, cpus, memory, gpus, hosts, cpu, held, gpu, busy in found:
        hours = charged * min(hosts / nodes, 1) / 3600
        yield (
            pk,
            Hours(
                hours * ranks * cpus,
                cpu / 3600,
                hours * (memory or 0) / 1024,
                (held or 0) / 2**30 / 3600 if memory else 0,
                hours * gpus if gpu else 0,
                busy / 3600 if gpus else 0,
            ),
        )

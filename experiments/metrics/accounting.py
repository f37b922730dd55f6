"""What jobs used against what they asked for, in hours."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from django.db.models import Count, F, FloatField, QuerySet, Sum

from experiments.jobscript import gpus
from experiments.models import Experiment, Job
from experiments.models.usage import NodeUsage


class Hours(NamedTuple):
    cpu_hours_requested: float = 0
    cpu_hours_used: float = 0
    memory_gb_hours_requested: float = 0
    memory_gb_hours_used: float = 0  # at each run's peak, which is what a request must cover
    gpu_hours_requested: float = 0
    gpu_hours_used: float = 0


def gpu_seconds(jobs: QuerySet[Job], *by: str) -> Iterator[tuple[tuple[Any, ...], float]]:
    """What they asked for, in parts. Each part has its values of the fields `by`."""
    sites = _sites(jobs)
    rows = jobs.order_by().values_list("experiment", "nodes", *by).annotate(Sum("node_seconds"))
    for experiment, nodes, *values, seconds in rows:
        yield tuple(values), seconds * gpus.per_node(sites.get(experiment, {}), nodes)


def _sites(jobs: QuerySet[Job]) -> dict[int, dict[str, Any]]:
    experiments = Experiment.objects.filter(pk__in=jobs.values("experiment"))
    return dict(experiments.values_list("pk", "site"))


def by_job(jobs: QuerySet[Job]) -> Iterator[tuple[int, Hours]]:
    """Only what was measured counts, on both sides: a sampled node, a GPU that gave its
    utilisation, and memory that was asked for."""
    rows = NodeUsage.objects.filter(attempt__job__in=jobs.values("pk")).order_by()
    keys = ("pk", "experiment", "node_seconds", "nodes")
    sizes = ("ranks_per_node", "cpus_per_rank", "memory_mb")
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
    sites = _sites(jobs)
    for pk, experiment, charged, nodes, ranks, cpus, memory, hosts, cpu, held, gpu, busy in found:
        asked = gpus.per_node(sites.get(experiment, {}), nodes)
        hours = charged * min(hosts / nodes, 1) / 3600
        yield (
            pk,
            Hours(
                hours * ranks * cpus,
                cpu / 3600,
                hours * (memory or 0) / 1024,
                (held or 0) / 2**30 / 3600 if memory else 0,
                hours * asked if gpu else 0,
                busy / 3600 if asked else 0,
            ),
        )

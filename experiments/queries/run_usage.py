"""What runs used: totals for tables, and each node's series and findings for one run."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from django.db.models import F, FloatField, Max, OuterRef, Q, QuerySet, Subquery, Sum
from django.db.models.functions import NullIf

from clusters.schedulers import Cause
from experiments.diagnosis import RunFinding, usage
from experiments.jobscript import gpus
from experiments.jobscript.site import Site
from experiments.models import Attempt, Run
from experiments.models.states import RunState
from experiments.models.usage import NodeUsage
from experiments.readers.points import POINT, Points
from experiments.readers.usage import NodeRecord

COLUMN, TAG = "usage.", "system/"
ALL_NODES = 16


def _percent(part: str, whole: str) -> Any:
    return 100 * Sum(part) / NullIf(Sum(whole), 0.0, output_field=FloatField())


# Over all of a run's attempts and nodes: a column's name, title and aggregate
TOTALS: dict[str, tuple[str, Any]] = {
    "cpu_seconds": ("CPU time", Sum("cpu_seconds")),
    "cpu_percent": ("CPU use", _percent("cpu_seconds", "requested_cpu_seconds")),
    "peak_memory_bytes": ("Peak memory", Max("peak_memory_bytes")),
    "gpu_percent": ("GPU use", _percent("busy_gpu_seconds", "gpu_seconds")),
    "peak_gpu_memory_bytes": ("Peak GPU memory", Max("peak_gpu_memory_bytes")),
}
_RATES = {
    "cpu_cores": "cpu_seconds",
    "disk_read_bytes_per_second": "read",
    "disk_written_bytes_per_second": "written",
    "network_received_bytes_per_second": "received",
    "network_sent_bytes_per_second": "sent",
}
_OF_GPU = {"utilization_percent": "percent", "memory_bytes": "memory", "power_watts": "watts"}


@dataclass(frozen=True)
class UsageSeries:
    tag: str
    node: str
    points: Points  # a step is a second since the run's start


def total(name: str) -> Subquery:
    """One of TOTALS, for ordering and filtering runs."""
    rows = NodeUsage.objects.filter(run=OuterRef("pk")).order_by().values("run")
    return Subquery(rows.annotate(it=TOTALS[name][1]).values("it"), output_field=FloatField())


def totals(run_ids: Collection[int]) -> dict[int, dict[str, float | None]]:
    """All of TOTALS for each run. What was not measured is None."""
    rows = NodeUsage.objects.filter(run__in=run_ids).order_by().values_list("run")
    named = {f"total_{name}": aggregate for name, (_, aggregate) in TOTALS.items()}
    found = {pk: values for pk, *values in rows.annotate(**named)}
    return {
        pk: {
            name: value and round(value, 3)
            for name, value in zip(TOTALS, found.get(pk, [None] * len(TOTALS)), strict=True)
        }
        for pk in run_ids
    }


def request(run: Run) -> dict[str, int | None] | None:
    """None for work that qboard did not submit."""
    if not run.experiment.is_submitted:
        return None
    asked = Site.from_json(run.experiment.site).run
    return {
        "nodes": asked.nodes,
        "ranks_per_node": asked.ranks_per_node,
        "cpus_per_rank": asked.cpus_per_rank,
        "cpus_per_node": asked.cpus_per_node,
        "gpus_per_node": gpus.of_run(run.experiment.site),
        "memory_bytes": asked.memory_mb and asked.memory_mb << 20,
        "walltime_seconds": asked.walltime,
    }


def series(run: Run, rows: Iterable[NodeUsage]) -> list[UsageSeries]:
    """A node's series runs through all the attempts that were on it."""
    found: dict[tuple[str, str], list[tuple[int, float, float]]] = {}
    start = run.started_at.timestamp() if run.started_at else 0
    for row in rows:
        for tag, time, value in _values(row.record):
            found.setdefault((TAG + tag, row.host), []).append((round(time - start), time, value))
    return [UsageSeries(*key, np.array(found[key], POINT)) for key in sorted(found)]


def _values(node: NodeRecord) -> Iterator[tuple[str, float, float]]:
    for sample in node.samples:
        yield "memory_bytes", sample.time, sample.memory
    # The kernel counts CPU time in hundredths of a second, so a rate needs a longer stretch.
    spaced = node.samples[:1]
    for sample in node.samples[1:]:
        if sample.time - spaced[-1].time >= 0.3:
            spaced.append(sample)
    for before, after in pairwise(spaced):
        for tag, name in _RATES.items():
            change = getattr(after, name) - getattr(before, name)
            yield tag, after.time, round(change / (after.time - before.time), 3)
    for key, gpu in node.gpus.items():
        for reading in gpu.samples:
            for tag, name in _OF_GPU.items():
                if (value := getattr(reading, name)) is not None:
                    yield f"gpu/{key}/{tag}", reading.time, value


def extremes(rows: QuerySet[NodeUsage]) -> QuerySet[NodeUsage]:
    """All of a few nodes. Of many, those whose totals stand out, as samples are slow to decode."""
    totals = ("cpu_seconds", "busy_gpu_seconds", "peak_memory_bytes")
    nodes = list(rows.values_list("pk", "seconds", *totals))
    if len(nodes) <= ALL_NODES:
        return rows
    by_cpu, by_gpu = (sorted(nodes, key=lambda it: it[n] / (it[1] or 1)) for n in (2, 3))
    fullest = max(nodes, key=lambda it: it[4] or 0)
    chosen = [*by_cpu[:2], by_cpu[len(nodes) // 2], by_cpu[-1], *by_gpu[:2], fullest]
    return rows.filter(pk__in=[it[0] for it in chosen])


def findings(run: Run, attempt: Attempt) -> list[RunFinding]:
    rows = attempt.node_usage.all()
    # Idle GPUs are counted, which takes every node.
    is_idle = Q(idle_seconds__gte=usage.IDLE_SECONDS) | Q(idle_seconds__gt=F("seconds") / 2)
    chosen = rows if rows.filter(is_idle).exists() else extremes(rows)
    nodes = {row.host: row.record for row in chosen}
    if not nodes:
        return []
    asked = Site.from_json(run.experiment.site).run
    failed = run.state in (RunState.FAILED, RunState.LOST)
    evidence = usage.UsageEvidence(
        nodes,
        cpus=asked.cpus_per_node,
        gpus=gpus.of_run(run.experiment.site),
        memory=asked.memory_mb and asked.memory_mb << 20,
        seconds_left=asked.walltime and asked.walltime - (attempt.seconds or 0),
        finished=run.finished,
        crashed=failed and run.reason != Cause.WALLTIME,
        out_of_memory=run.reason == Cause.MEMORY,
    )
    return usage.diagnose(evidence)

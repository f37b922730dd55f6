"""What to ask for next time, going by what finished runs used."""

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from django.db.models import Exists, OuterRef, Prefetch, Q

from clusters.resources import Resources
from clusters.schedulers import Cause
from clusters.sites import limits
from experiments.diagnosis.pace import duration
from experiments.diagnosis.usage import size
from experiments.jobscript.site import Site
from experiments.models import Experiment, Run
from experiments.models.states import RunState
from experiments.models.usage import NodeUsage
from experiments.queries.run_usage import extremes
from experiments.readers.usage import NodeRecord
from experiments.spec import SpecError
from experiments.spec.units import write_duration

MEMORY_MARGIN = 1.25
TIME_MARGIN = 1.5
TIME_TO_START = 60  # seconds more, for a slow file system or set-up
BUSY_SHARE = 0.9  # of its time, for which a run gets all the CPUs that it uses


@dataclass(frozen=True)
class Suggestion:
    resources: dict[str, Any]  # as the experiment file has them
    reasons: dict[str, str]  # by the same keys


def suggest(experiment: Experiment, run_ids: Collection[int] = ()) -> Suggestion | None:
    """Enough for each of these runs, or of all. Only one that did all its work, or that a limit
    ended, shows what it needs."""
    ended = Q(state=RunState.SUCCEEDED)
    ended |= Q(state=RunState.FAILED, reason__in=(Cause.MEMORY, Cause.WALLTIME))
    chosen = experiment.runs.filter(pk__in=run_ids) if run_ids else experiment.runs.all()
    chosen = chosen.filter(ended, Exists(NodeUsage.objects.filter(run=OuterRef("pk"))))
    totals = Prefetch("node_usage", NodeUsage.objects.only("run", "host", "peak_memory_bytes"))
    if not (runs := list(chosen.prefetch_related(totals))):
        return None
    asked = Site.from_json(experiment.site).run
    if not (runs := [it for it in runs if _is_whole(it, asked)]):
        return None
    queue = experiment.account.cluster.queues.filter(name=asked.queue).first()
    rows = [row for run in runs for row in run.node_usage.all()]
    reasons = {run.reason for run in runs}
    found: dict[str, tuple[Any, str]] = {}

    if memory := _memory(rows, asked, was_killed=Cause.MEMORY in reasons):
        megabytes = min(memory[0], (queue and queue.max_memory_mb) or memory[0])
        found["memory"] = f"{megabytes}M" if megabytes % 1024 else f"{megabytes >> 10}G", memory[1]
    # Work that goes on in further jobs fills any walltime, and a killed run's length is unknown.
    if not any(run.continuations for run in runs) and Cause.MEMORY not in reasons:
        seconds, why = _walltime(runs, was_killed=Cause.WALLTIME in reasons)
        if queue and queue.min_walltime:
            seconds = max(seconds, int(queue.min_walltime.total_seconds()))
        pack = experiment.spec.pack
        if queue and (longest := limits.max_walltime(queue, pack.nodes if pack else asked.nodes)):
            seconds = min(seconds, int(longest.total_seconds()))
        found["walltime"] = write_duration(min(seconds, pack.walltime) if pack else seconds), why
    whole = NodeUsage.objects.filter(run__in=runs)
    cores = max(_busy_cores(it.record) for it in (extremes(whole) if len(runs) == 1 else whole))
    cpus = max(math.ceil(cores / asked.ranks_per_node - 0.15), 1)
    if Cause.MEMORY in reasons:  # it may have died while one process was loading its data
        cpus = max(cpus, asked.cpus_per_rank)
    if queue and queue.max_cpus_per_node:
        cpus = max(min(cpus, queue.max_cpus_per_node // asked.ranks_per_node), 1)
    found["cpus_per_rank"] = cpus, f"It kept {cores:.1f} CPUs busy on a node."
    return Suggestion(*({key: it[part] for key, it in found.items()} for part in (0, 1)))


def apply(document: dict[str, Any], experiment: Experiment, run_ids: Collection[int]) -> None:
    """Put the suggestion into a clone's experiment file. Raises `SpecError`."""
    if not (suggestion := suggest(experiment, run_ids)):
        cause = "No run has been measured to its end, so it is not known what to ask for."
        raise SpecError.at("right_size", cause)
    resources = suggestion.resources
    # Only Slurm's directives for memory and CPUs can be replaced one by one.
    if experiment.spec.script and experiment.site["scheduler"] not in ("slurm", "direct"):
        resources = {key: it for key, it in resources.items() if key == "walltime"}
    document["resources"] = document.get("resources", {}) | resources


def _is_whole(run: Run, asked: Resources) -> bool:
    """A node that was not sampled may have needed more."""
    return len({row.host for row in run.node_usage.all()}) >= asked.nodes


def _memory(
    rows: Iterable[NodeUsage], asked: Resources, *, was_killed: bool
) -> tuple[int, str] | None:
    peak = max(row.peak_memory_bytes or 0 for row in rows)
    if was_killed:
        needed, why = 2.0 * max(peak / 2**20, asked.memory_mb or 0), "It ran out of memory."
    else:
        needed, why = MEMORY_MARGIN * peak / 2**20, f"Its peak was {size(peak)}."
    step = 128 if needed < 2048 else 1024
    return (math.ceil(needed / step) * step, why) if needed else None


def _walltime(runs: Iterable[Run], *, was_killed: bool) -> tuple[int, str]:
    """All attempts count, since the last may have resumed from a checkpoint."""
    longest = max(run.seconds or 0 for run in runs)
    if was_killed:
        needed, why = 2 * longest + TIME_TO_START, f"It ran out of time after {duration(longest)}."
    else:
        needed, why = TIME_MARGIN * longest + TIME_TO_START, f"It took {duration(longest)}."
    step = 60 if needed < 1800 else 900
    return math.ceil(needed / step) * step, why


def _busy_cores(node: NodeRecord) -> float:
    """The most that it used for all but its busiest moments, and at least its mean."""
    seconds = node.until - node.began
    stretches = sorted(
        ((after.cpu_seconds - before.cpu_seconds) / length, length)
        for before, after in pairwise(node.samples)
        if (length := after.time - before.time) >= 0.3
    )
    left, cores = BUSY_SHARE * sum(length for _, length in stretches), 0.0
    for rate, length in stretches:
        if left > 0:
            cores, left = rate, left - length
    return max(cores, node.totals[0] / seconds if seconds else 0)

"""Rules for a run that wastes what it asked for, or is about to run out of it."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean, linear_regression, median

from experiments.diagnosis.evidence import RunFinding
from experiments.diagnosis.pace import duration
from experiments.readers.usage import Gpu, NodeRecord, merge_gpu_samples

IDLE_SECONDS = 600  # until then, a run may be loading its data or saving its model
SHORTEST_SECONDS = 10  # of a whole run that is judged
FEWEST_SAMPLES = 5
STARVED_PERCENT = 50
SATURATED = 0.8  # of the CPUs
READING_RATE = 5e6  # bytes a second
UNEVEN = 0.6  # of the other nodes' work


@dataclass(frozen=True)
class UsageEvidence:
    nodes: Mapping[str, NodeRecord]  # by host
    cpus: int  # these three were requested for each node
    gpus: int
    memory: int | None
    seconds_left: float | None  # of its walltime
    finished: bool
    crashed: bool  # it may have ended before its work began
    out_of_memory: bool = False

    @property
    def shortest(self) -> float:
        """The least time over which a rule judges."""
        return SHORTEST_SECONDS if self.finished and not self.crashed else IDLE_SECONDS


def diagnose(evidence: UsageEvidence) -> list[RunFinding]:
    rules = (growing_memory, idle_gpus, starved_gpus, slow_node)
    return [finding for rule in rules if (finding := rule(evidence))]


def idle_gpus(evidence: UsageEvidence) -> RunFinding | None:
    gpus = [(host, *it) for host, node in evidence.nodes.items() for it in node.gpus.items()]
    idle = [
        (host, key, gpu)
        for host, key, gpu in gpus
        if gpu.idle_seconds >= (IDLE_SECONDS if gpu.was_busy else evidence.shortest)
    ]
    if not (evidence.gpus and idle):
        return None
    lines = [f"GPU {key} on {host} {_idleness(gpu)}" for host, key, gpu in idle[:8]]
    lines += [f"So were {len(idle) - 8:,} more."] * (len(idle) > 8)
    working = [it for it in gpus if it[2].was_busy and it[2].idle_seconds < IDLE_SECONDS]
    if not working:
        advice = (
            "Check that the program puts its model on the GPU, and that its framework was built "
            "for one. If it needs none, set GPUs per node to 0."
        )
        if any(gpu.was_busy for *_, gpu in idle):
            advice = "It may hang, or do work that needs no GPU. Read the end of its log."
        title = "The GPU sits idle" if len(gpus) == 1 else "The GPUs sit idle"
        return RunFinding("idle_gpu", title, "\n".join(lines), advice)
    host, key, gpu = working[0]
    if gpu.overall.percent is not None:
        lines.append(f"GPU {key} on {host} was {gpu.overall.percent:.0f}% busy on average.")
    return RunFinding(
        "unused_gpus",
        f"Only {len(working)} of {len(gpus)} GPUs {'is' if len(working) == 1 else 'are'} in use",
        "\n".join(lines),
        "Start one rank for each GPU, and have each choose its own by its local rank. "
        "Or lower GPUs per node.",
    )


def _idleness(gpu: Gpu) -> str:
    span = f"{'the last' if gpu.was_busy else 'all'} {duration(gpu.idle_seconds)}"
    held = gpu.samples[-1].memory
    return f"was idle for {span}" + ("." if held is None else f", with {size(held)} in use.")


def starved_gpus(evidence: UsageEvidence) -> RunFinding | None:
    """The GPUs work by fits, while the CPUs or the disk work throughout."""
    for host, node in evidence.nodes.items():
        if not (half := _second_half(node, evidence)) or half.gpu_percent is None:
            continue
        # Both quarters, or a GPU that starts late or stops early would seem to be starved.
        quarters = [fmean(_gpu_percents(node, *it) or [0]) for it in ((0.5, 0.75), (0.75, 1))]
        if not all(2 <= it < STARVED_PERCENT for it in quarters):
            continue
        if half.cores >= SATURATED * evidence.cpus:
            advice = "Raise CPUs per rank, and give the data loader as many workers."
        elif half.cores >= SATURATED * half.working_gpus:
            advice = (
                "Give the data loader more workers (`num_workers`), up to the CPUs that you ask "
                "for. If it has them, make the batches larger."
            )
        elif half.read_rate >= READING_RATE:
            advice = "It waits for its files. Copy them to the node's own disk, or read ahead."
        else:
            continue
        return RunFinding(
            "starved_gpu",
            "The GPU waits for its data",
            f"Over the last {duration(half.seconds)} on {host}, the GPU was "
            f"{half.gpu_percent:.0f}% busy, while the run kept {half.cores:.1f} of its "
            f"{evidence.cpus} CPUs busy and read {size(half.read_rate)} a second.",
            advice,
        )
    return None


def slow_node(evidence: UsageEvidence) -> RunFinding | None:
    """One node gets far less done than the others: on its GPUs, or without any, on its CPUs."""
    halves = {host: _second_half(node, evidence) for host, node in evidence.nodes.items()}
    known = {host: half for host, half in halves.items() if half}
    if len(known) < 2:
        return None
    percents = {host: it.gpu_percent for host, it in known.items() if it.gpu_percent is not None}
    if len(percents) == len(known):
        work, least, unit = percents, 20.0, "{:.0f}% of its GPUs' time"
    else:
        work, least, unit = {host: it.cores for host, it in known.items()}, 0.5, "{:.2f} CPUs"
    host = min(work, key=work.__getitem__)
    others = [value for name, value in work.items() if name != host]
    if min(others) < least or work[host] >= UNEVEN * min(others):
        return None
    return RunFinding(
        "slow_node",
        f"{host} is slower than the other node{'s' * (len(others) > 1)}",
        f"Over the last {duration(known[host].seconds)}, {host} used {unit.format(work[host])}. "
        f"The usual node used {unit.format(median(others))}.",
        "Ranks that synchronise wait for the slowest. Check that this node has an equal share of "
        "the work, and that no other job or slow disk holds it up.",
    )


def growing_memory(evidence: UsageEvidence) -> RunFinding | None:
    """It has risen in each quarter of the run's second half, and will reach the limit in time."""
    if not (limit := evidence.memory):
        return None
    for host, node in evidence.nodes.items():
        late = [it for it in node.samples if it.time >= (node.began + node.until) / 2]
        if len(late) < FEWEST_SAMPLES or node.until - node.began < SHORTEST_SECONDS:
            continue
        times, sizes = [it.time for it in late], [it.memory - it.mapped for it in late]
        rate = linear_regression(times, sizes).slope
        marks = [sizes[(len(sizes) - 1) * quarter // 4] for quarter in range(5)]
        rises = [after - before for before, after in pairwise(marks)]
        if rate <= 0 or min(rises) <= sum(rises) / 20 or sum(rises) < limit / 50:
            continue
        left = max(limit - sizes[-1], 0) / rate
        # A run that has ended, or is still loading its data, must have come close.
        is_close = sizes[-1] > 0.6 * limit and left < node.until - node.began
        is_settled = not evidence.finished and node.until - node.began >= IDLE_SECONDS
        is_in_time = left < (86400 if evidence.seconds_left is None else evidence.seconds_left)
        if not (evidence.out_of_memory or is_close or (is_settled and is_in_time)):
            continue
        return RunFinding(
            "growing_memory",
            "Memory grows towards the limit",
            f"On {host} it rose from {size(sizes[0])} to {size(sizes[-1])} in "
            f"{duration(times[-1] - times[0])}. At that rate, the {size(limit)} that were asked "
            f"for are {f'used up {duration(left)} later' if left else 'already used up'}.",
            "Look for a list or a cache that grows with each step, such as losses that are kept "
            "without `.item()`. If the growth is meant, raise Memory per node.",
        )
    return None


@dataclass(frozen=True)
class _Stretch:
    seconds: float
    cores: float
    read_rate: float
    working_gpus: int
    gpu_percent: float | None  # the mean of those


def _second_half(node: NodeRecord, evidence: UsageEvidence) -> _Stretch | None:
    """The first half is left out, since a run starts by loading its libraries and data."""
    middle = (node.began + node.until) / 2
    late = [it for it in node.samples if it.time >= middle]
    if len(late) < FEWEST_SAMPLES or node.until - node.began < evidence.shortest:
        return None
    first, last, percents = late[0], late[-1], _gpu_percents(node, 0.5, 1)
    seconds = last.time - first.time
    return _Stretch(
        seconds,
        (last.cpu_seconds - first.cpu_seconds) / seconds,
        (last.read - first.read) / seconds,
        len(percents),
        fmean(percents) if percents else None,
    )


def _gpu_percents(node: NodeRecord, start: float, end: float) -> list[float]:
    """The mean of each GPU that the run works on, between these parts of the run's time."""
    low, high = (node.began + part * (node.until - node.began) for part in (start, end))
    means = [
        merge_gpu_samples(within).percent
        for gpu in node.gpus.values()
        if gpu.was_busy and (within := [it for it in gpu.samples if low < it.time <= high])
    ]
    return [it for it in means if it is not None]


def size(count: float) -> str:
    """In powers of 1,024, as schedulers count."""
    for unit in ("B", "KB", "MB", "GB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1024
    return f"{count:.3g} TB"

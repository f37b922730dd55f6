"""Checking a request against a cluster's queues before it is sent."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from clusters.models import Queue, walltime_steps
from clusters.resources import ResourceError, Resources


def choose_queue(queues: Sequence[Queue], name: str) -> Queue | None:
    """The queue of that name, or the default one. With no queues described, any name will do."""
    if not name:
        return next((queue for queue in queues if queue.is_default), None)
    for queue in queues:
        if queue.name == name:
            return queue
    if queues:
        names = ", ".join(queue.name for queue in queues)
        raise ResourceError("resources.queue", f"There is no queue {name}. Choose from {names}.")
    return None


def max_walltime(queue: Queue, nodes: int | None) -> timedelta | None:
    """For a job of that size, if it is known."""
    step = walltime_steps.limit(queue.max_walltime_by_nodes, nodes) if nodes else None
    return min(filter(None, (step, queue.max_walltime)), default=None)


def check(
    queue: Queue, queues: Sequence[Queue], resources: Resources, *, has_exact_nodes: bool = True
) -> None:
    """Raise `ResourceError` if `queue` would not take this, naming one that would."""
    nodes = resources.nodes if has_exact_nodes else None
    if not (misfit := _limit_exceeded(queue, resources, nodes)):
        return
    field, attribute, message = misfit
    fitting = next((it for it in queues if not _limit_exceeded(it, resources, nodes)), None)
    if fitting is None:
        advice = "No queue of this cluster takes this request."
    elif (limit := _limit(fitting, attribute, nodes)) and attribute.startswith("max"):
        advice = f"Queue {fitting} allows {_amount(limit, field)}."
    else:
        advice = f"Queue {fitting} takes it."
    raise ResourceError(f"resources.{field}", f"{message} {advice}")


def _limit(queue: Queue, attribute: str, nodes: int | None) -> Any:
    return max_walltime(queue, nodes) if attribute == "max_walltime" else getattr(queue, attribute)


def _limit_exceeded(
    queue: Queue, resources: Resources, nodes: int | None
) -> tuple[str, str, str] | None:
    walltime = timedelta(seconds=resources.walltime) if resources.walltime else None
    for field, attribute, asked in (
        ("nodes", "max_nodes", resources.nodes),
        ("nodes", "min_nodes", resources.nodes),
        ("walltime", "max_walltime", walltime),
        ("walltime", "min_walltime", walltime),
        ("ranks_per_node", "max_cpus_per_node", resources.cpus_per_node),
        ("gpus_per_node", "max_gpus_per_node", resources.gpus_per_node),
        ("memory", "max_memory_mb", resources.memory_mb),
    ):
        limit = _limit(queue, attribute, nodes)
        if limit is None or asked is None:
            continue
        if asked > limit if attribute.startswith("max") else asked < limit:
            verb = "allows" if attribute.startswith("max") else "needs at least"
            has, wants = _amount(limit, field), _amount(asked, field)
            if limit != getattr(queue, attribute):
                has += f" on {_amount(resources.nodes, 'nodes')}"
            return field, attribute, f"Queue {queue} {verb} {has}, and this asks for {wants}."
    return None


def _amount(value: int | timedelta, field: str) -> str:
    if isinstance(value, timedelta):
        seconds = int(value.total_seconds())
        parts = ((seconds // 3600, "h"), (seconds // 60 % 60, "min"), (seconds % 60, "s"))
        return " ".join(f"{count} {unit}" for count, unit in parts if count) or "0 s"
    plural = "" if value == 1 else "s"
    return {
        "nodes": f"{value} node{plural}",
        "ranks_per_node": f"{value} CPU{plural} on a node",
        "gpus_per_node": f"{value} GPU{plural} on a node",
        "memory": f"{value} MB on a node",
    }[field]

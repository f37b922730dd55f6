"""The widgets whose choices depend on the chosen cluster."""

from typing import Any

from django import forms

from clusters.models import Account, BaseEnvironment, Queue
from clusters.sites.environments import available
from portal.templatetags.pages import duration


class DescribedSelect(forms.Select):
    """Each option carries a line that the page shows while it is chosen."""

    def __init__(self, options: list[tuple[str, str, str]]) -> None:
        super().__init__(choices=[(value, label) for value, label, _ in options])
        self.about = {value: about for value, _, about in options}

    def create_option(self, name: str, value: Any, *args: Any, **kwargs: Any) -> dict[str, Any]:
        option = super().create_option(name, value, *args, **kwargs)
        option["attrs"]["data-about"] = self.about.get(value, "")
        return option


def widgets(account: Account | None) -> dict[str, forms.Widget]:
    """The queue is a text input if the cluster lists no queues."""
    queues = list(account.cluster.queues.all()) if account else []
    environments = available(account) if account else []
    allocation = account.allocation if account else ""
    if not allocation and account and account.cluster.needs_allocation:
        allocation = "required"
    return {
        "queue": _select(queues, _limits, "the scheduler's") if queues else _text("the default"),
        "environment": _select(environments, _contents, "none"),
        "allocation": _text(allocation or "none"),
    }


def _text(example: str) -> forms.Widget:
    return forms.TextInput({"placeholder": example, "autocapitalize": "off", "spellcheck": "false"})


def _select(rows: list[Any], about: Any, otherwise: str) -> DescribedSelect:
    defaults = (("", f"default: {it.name}", about(it)) for it in rows if it.is_default)
    first = next(defaults, ("", otherwise, ""))
    return DescribedSelect([first, *((it.name, it.name, about(it)) for it in rows)])


def _limits(queue: Queue) -> str:
    least, most, usual = (
        duration(it.total_seconds()) if it else None
        for it in (queue.min_walltime, queue.max_walltime, queue.default_walltime)
    )
    memory = queue.max_memory_mb and f"{queue.max_memory_mb / 1024:.4g}G"
    limits = {
        "nodes": _range(queue.min_nodes, queue.max_nodes),
        "walltime": _range(least, most),
        "default walltime": usual,
        "CPUs per node": queue.max_cpus_per_node,
        "GPUs per node": queue.max_gpus_per_node,
        "memory per node": memory,
        "jobs at a time": queue.max_jobs,
    }
    stated = " · ".join(f"{name} {it}" for name, it in limits.items() if it not in (None, ""))
    return stated and f"Queue {queue.name}: {stated}"


def _range(least: object, most: object) -> str:
    if least and most:
        return f"{least} to {most}"
    return f"from {least}" if least else f"up to {most}" if most else ""


def _contents(environment: BaseEnvironment) -> str:
    return f"Loads {', '.join(environment.parts)}" if environment.parts else ""

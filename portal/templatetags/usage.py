"""The figures above a run's charts of what it used."""

from typing import Any

from django import template

from experiments.diagnosis.usage import size
from experiments.models import Run
from experiments.queries import right_sizing, run_usage
from portal.templatetags.pages import duration

register = template.Library()


def amount(name: str, value: float) -> str:
    """One of a run's totals, in the unit that its name ends in."""
    if name.endswith("_seconds"):
        return duration(value) if value >= 10 else f"{value:.1f} s"
    return size(value) if name.endswith("_bytes") else f"{value:.0f}%"


@register.filter
def next_time(key: str) -> str:
    """A key of a suggestion, as the form labels it."""
    return f"{'CPUs per rank' if key == 'cpus_per_rank' else key.capitalize()} next time"


@register.simple_tag
def run_usage_summary(run: Run) -> dict[str, Any] | None:
    totals = run_usage.totals([run.pk])[run.pk]
    if totals["cpu_seconds"] is None or not (asked := run_usage.request(run)):
        return None
    cpus, gpus, memory = asked["cpus_per_node"], asked["gpus_per_node"], asked["memory_bytes"]
    each = " a node" * (asked["nodes"] != 1)
    against = {
        "cpu_percent": f"of {cpus} CPU{'s' * (cpus != 1)}{each}",
        "peak_memory_bytes": f"of {size(memory)}{each}" if memory else "",
        "gpu_percent": f"of {gpus} GPU{'s' * (gpus != 1)}{each}" if gpus else "",
    }
    facts = [
        (title, amount(name, value), against.get(name, ""))
        for name, (title, _) in run_usage.TOTALS.items()
        if (value := totals[name]) is not None
    ]
    if gpus and totals["gpu_percent"] is None:
        facts.append(("GPU use", "Not known", ""))
    if (sampled := run.node_usage.values("host").distinct().count()) < (asked["nodes"] or 0):
        facts.append(("Measured on", str(sampled), f"of {asked['nodes']} nodes"))
    found = right_sizing.suggest(run.experiment, [run.pk]) if run.finished else None
    rows = [(key, it, found.reasons[key]) for key, it in found.resources.items()] if found else []
    return {"facts": facts, "suggestion": rows}

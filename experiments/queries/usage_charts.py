"""The charts of what a run used, for printing. static/js/charts/usage.js draws them on its page."""

import re
from collections.abc import Sequence

from experiments.models import Run
from experiments.queries import run_usage
from experiments.queries.overlay import Curve

FIRST_NODES = 8
_MB, _GB = 2**20, 2**30
# By name: the axis's title, its unit, and the tags. A tag's group tells apart the lines of a node.
CHARTS = {
    "cpu": ("CPUs busy", 1, "()cpu_cores"),
    "memory": ("Memory (GB)", _GB, "()memory_bytes"),
    "gpu": ("GPU utilisation (%)", 1, "(gpu/.+)/utilization_percent"),
    "gpu-memory": ("GPU memory (GB)", _GB, "(gpu/.+)/memory_bytes"),
    "gpu-power": ("GPU power (W)", 1, "(gpu/.+)/power_watts"),
    "disk": ("Disk (MB/s)", _MB, "disk_(read|written)_.*"),
    "network": ("Network of the node (MB/s)", _MB, "network_(received|sent)_.*"),
}


def curves(run: Run, name: str, nodes: Sequence[str]) -> tuple[list[str], list[Curve]]:
    """The nodes, and curves whose `line` is a place among them. By default, the first nodes."""
    _, unit, tags = CHARTS[name]
    hosts = run.node_usage.order_by("host").values_list("host", flat=True).distinct()
    nodes = list(nodes or hosts[:FIRST_NODES])
    found = []
    for it in run_usage.series(run, run.node_usage.filter(host__in=nodes)):
        if match := re.fullmatch(run_usage.TAG + tags, it.tag):
            x = it.points["time"] - (run.started_at.timestamp() if run.started_at else 0)
            variant, y = match[1].replace("gpu/", "GPU "), it.points["value"] / unit
            found.append(Curve(nodes.index(it.node), it.node, variant, len(x), x, y))
    return nodes, found

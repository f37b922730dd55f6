"""How many GPUs a job has asked for, under `resources` or by any directive."""

import math
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

from clusters.schedulers.scripts import DIALECTS, Header

# What qboard itself asks for, as a directive may count GPUs for each task or slot.
_LAYOUT = {"slurm": "--ntasks-per-node={ranks}", "gridengine": "-pe any {slots}"}


def per_node(site: Mapping[str, Any], nodes: int) -> float:
    """`site` is an experiment's. GPUs that are asked for in all need not divide by the nodes."""
    asked, scheduler = site.get("resources", {}), site.get("scheduler", "")
    lines = [*asked.get("directives", ()), *site.get("directives", ())]
    if lines and not asked.get("from_script") and scheduler in _LAYOUT:
        ranks = asked["ranks_per_node"]
        slots = nodes * ranks * asked["cpus_per_rank"]
        lines.insert(0, _LAYOUT[scheduler].format(ranks=ranks, slots=slots))
    header = _read(scheduler, tuple(lines), tuple(site.get("options", {}).items()))
    if header.gpus_in_all:
        return header.gpus_in_all / max(nodes, 1)
    return header.gpus_per_node or asked.get("gpus_per_node") or 0


def of_run(site: Mapping[str, Any]) -> int:
    """On each node of one run. Directives are of the whole job, so not of a packed run."""
    run = site["run"]
    return int(run["gpus_per_node"]) if site["packed"] else math.ceil(per_node(site, run["nodes"]))


@lru_cache(maxsize=256)
def _read(scheduler: str, lines: tuple[str, ...], options: tuple[tuple[str, str], ...]) -> Header:
    for dialect in DIALECTS:
        if scheduler in dialect.schedulers:
            with suppress(ValueError):  # a line that a batch script could not have
                text = "\n".join(f"{dialect.prefix} {line}" for line in lines)
                return dialect.read(text, dict(options))
    return Header()

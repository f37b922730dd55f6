"""The `#PBS` lines that mean the same to PBS Pro and to Torque."""

import re
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import replace

from clusters.resources import ResourceError
from clusters.schedulers.base import JobRequest
from clusters.schedulers.checks import clock, refuse_flags

_RESERVED = {
    "-N": "qboard finds the job again by its name",
    "-o -e -j -k": "qboard collects the job's output",
    "-J -t": "qboard sends each job on its own; use a plan for many runs",
    "-I -z -C -S": "qboard must queue its own bash script and learn the id",
}
_LAYOUT = "nodes, ranks_per_node, cpus_per_rank, gpus_per_node and hosts under resources set that"


def pbs_lines(
    request: JobRequest, resource_lists: Iterable[str], allocation_flag: str = "-A"
) -> list[str]:
    """All of a job's directives, given the dialect's own `-l` values."""
    _check(request, allocation_flag)
    resources = request.resources
    settings = [
        ("-N", request.name),
        ("-S", "/bin/bash"),  # the default is the user's login shell
        ("-o", request.output),
        ("-j", "oe"),
        ("-q", resources.queue),
        (allocation_flag, resources.allocation),
        *(("-l", value) for value in resource_lists if not resources.from_script),
        ("-l", resources.walltime and f"walltime={clock(resources.walltime)}"),
    ]
    ours = [f"{flag} {value}" for flag, value in settings if value]
    lines = (*ours, *resources.directives, *request.site_directives)  # the last one wins
    return [f"#PBS {line.strip()}" for line in lines]


def option(request: JobRequest, name: str, default: str, pattern: str) -> str:
    """One of the site's settings. The word `none` gives the empty string."""
    value = request.options.get(name, "").strip() or default
    if value in ("", "none"):
        return ""
    if not re.fullmatch(pattern, value):
        raise ResourceError(
            "cluster",
            f"The cluster's option {name} cannot be {value!r}. Ask its admin to correct it.",
        )
    return value


def _check(request: JobRequest, allocation_flag: str) -> None:
    resources = request.resources
    refuse_flags(request, {flag: why for flags, why in _RESERVED.items() for flag in flags.split()})
    repeated = {"-q": "resources.queue sets that"}
    if resources.allocation:
        repeated[allocation_flag] = "resources.allocation sets that"
    # Torque would accept `select` and ignore it.
    reserved = dict.fromkeys(("select", "nodes", "procs"), _LAYOUT)
    reserved["block"] = "qboard must queue its script and learn the id at once"
    _refuse_settings("cluster", request.site_directives, reserved)
    if resources.from_script:
        return
    refuse_flags(replace(request, site_directives=()), repeated)
    reserved["walltime"] = "resources.walltime sets that"
    _refuse_settings("resources.directives", resources.directives, reserved)


def _refuse_settings(field: str, directives: Iterable[str], reasons: Mapping[str, str]) -> None:
    for directive in directives:
        for values in re.findall(r"(?:^|\n)-[lW]\n?(.*)", "\n".join(shlex.split(directive))):
            for name in re.findall(r"(?:^|,)\s*(\w+)=", values):
                if reason := reasons.get(name.lower()):
                    raise ResourceError(
                        field, f"The directive {directive!r} is not allowed: {reason}."
                    )

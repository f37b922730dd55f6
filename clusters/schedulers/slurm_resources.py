"""How a Slurm site wants GPUs and memory to be asked for."""

import re
from collections.abc import Mapping, Sequence

from clusters.resources import ResourceError, Resources
from clusters.schedulers.base import JobRequest

OPTIONS = {
    "gpu_resource": "The generic resource for GPUs, such as gpu:a100, or none to ask for none. "
    "Default: gpu.",
    "memory_resource": "mem (the default); mem-per-cpu where a site takes only that; or none.",
}
MEMORY_FLAGS = ("--mem", "--mem-per-cpu", "--mem-per-gpu")


def gres(gpus: int, options: Mapping[str, str]) -> str:
    """The value of `--gres`. Empty if nothing is to be asked for."""
    resource = _option(options, "gpu_resource", "gpu", r"[\w.:-]+")
    return f"{resource}:{gpus}" if gpus and resource != "none" else ""


def memory(resources: Resources, options: Mapping[str, str]) -> str:
    """The directive. Empty if nothing is to be asked for."""
    flag = _memory_resource(options)
    if not resources.memory_mb or flag == "none":
        return ""
    shares = resources.cpus_per_node if flag == "mem-per-cpu" else 1
    return f"--{flag}={-(-resources.memory_mb // shares)}M"


def asks_memory_per_node(options: Mapping[str, str]) -> bool:
    return _memory_resource(options) == "mem"


def check_memory(request: JobRequest, written: Sequence[str]) -> None:
    """Slurm takes only one of its three flags. `written` are the lines that qboard adds."""
    own, of_site = (
        _memory_flags(request.resources.directives),
        _memory_flags(request.site_directives),
    )
    flags = [*_memory_flags(written), *own, *of_site]
    if len(set(flags)) < 2:
        return
    first, second, *_ = dict.fromkeys(flags)
    if _memory_flags(written):
        field, what = "resources.memory", f"The memory is asked for with {first}"
    else:
        field, what = "resources.directives" if own else "cluster", f"A directive has {first}"
    if second in own or field == "cluster":
        ending = f"a directive has {second}. Slurm takes only one of them, so remove one."
    else:
        ending = (
            f"the cluster adds {second} to every job. Slurm takes only one of them. Leave the "
            "memory out, or ask the administrator to set the cluster's option memory_resource in "
            "place of that directive."
        )
    raise ResourceError(field, f"{what}, and {ending}")


def _memory_flags(directives: Sequence[str]) -> list[str]:
    words = re.split(r"[\s=]+", " ".join(directives))
    return [word for word in words if word in MEMORY_FLAGS]


def _memory_resource(options: Mapping[str, str]) -> str:
    return _option(options, "memory_resource", "mem", "mem|mem-per-cpu|none")


def _option(options: Mapping[str, str], name: str, default: str, pattern: str) -> str:
    value = options.get(name) or default
    if not re.fullmatch(pattern, value):
        raise ResourceError(
            "cluster", f"The cluster's option {name} cannot be {value!r}. {OPTIONS[name]}"
        )
    return value

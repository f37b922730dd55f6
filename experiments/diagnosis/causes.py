"""Errors that have a known remedy."""

import re
from typing import NamedTuple


class Cause(NamedTuple):
    code: str
    title: str
    pattern: re.Pattern[str]
    advice: str


HOST_MEMORY = Cause(
    "host_memory",
    "Out of memory",
    re.compile(
        r"MemoryError|bad_alloc|oom[-_]kill|(?i:out of memory|can(?:not|'t) allocate memory)"
        r"|job killed: [pv]?mem|Exceeded (?:job|step) memory limit|OOM when allocating"
    ),
    "Ask for more in resources.memory, run fewer ranks on a node, or load less data at once.",
)
MISSING_MODULE = Cause(
    "missing_module",
    "An environment module could not be loaded",
    re.compile(r"Lmod has detected|Unable to locate a modulefile|module: (?:command )?not found"),
    "Check the name and version with `module avail` on the cluster, then correct `modules`.",
)
# The first that matches decides.
CAUSES = (
    Cause(
        "gpu_memory",
        "Out of GPU memory",
        re.compile(
            r"(?i:(?:cuda|hip|gpu|xpu).{0,40}out.of.memory)|CU\w+_STATUS_ALLOC_FAILED"
            r"|cudaErrorMemoryAllocation|OOM when allocating(?!.*(?i:cpu))|RESOURCE_EXHAUSTED: Out"
            r"|ResourceExhaustedError(?!.*(?i:cpu|quota|no space|open files))"
            r"|(?:torch|cuda)[\w.]*\.OutOfMemoryError"
        ),
        "Use a smaller batch or model, or mixed precision. Check that each rank has its own GPU.",
    ),
    Cause(
        "quota",
        "Out of disk space or quota",
        re.compile(r"(?i)disk quota exceeded|no space left on device"),
        "Free some space, or write to a scratch file system. Quotas limit the number of files too.",
    ),
    HOST_MEMORY,
    MISSING_MODULE,
    Cause(
        "missing_import",
        "A package or library is missing",
        re.compile(r"ModuleNotFoundError|ImportError|No module named|while loading shared librar"),
        "Choose an environment that has it, or load or activate one in `modules` or `setup`.",
    ),
    Cause(
        "missing_command",
        "A command was not found",
        re.compile(r": command not found|: \d+: \S+: not found$"),
        "Check its spelling, and that the environment or `modules` puts it on the PATH.",
    ),
)


def cause_of(line: str) -> Cause | None:
    return next((cause for cause in CAUSES if cause.pattern.search(line)), None)

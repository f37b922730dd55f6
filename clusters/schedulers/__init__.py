"""The scheduler adapters, by name. A new one is one module and one line in this table."""

from functools import cache
from pkgutil import resolve_name

from clusters.schedulers.base import (
    Cause,
    JobRef,
    JobRequest,
    JobState,
    JobStatus,
    QueueInfo,
    Scheduler,
    SchedulerUnavailable,
    Submission,
    Verdict,
)

__all__ = [
    "NAMES",
    "Cause",
    "JobRef",
    "JobRequest",
    "JobState",
    "JobStatus",
    "QueueInfo",
    "Scheduler",
    "SchedulerUnavailable",
    "Submission",
    "Verdict",
    "get",
]

_CLASSES = {
    "slurm": "Slurm",
    "gridengine": "GridEngine",
    "pbspro": "PbsPro",
    "torque": "Torque",
    "cobalt": "Cobalt",
    "direct": "Direct",
}
NAMES = tuple(_CLASSES)


@cache
def get(name: str) -> Scheduler:
    if name not in _CLASSES:
        raise ValueError(f"There is no scheduler {name!r}. Choose from {', '.join(NAMES)}.")
    adapter: type[Scheduler] = resolve_name(f"{__name__}.{name}:{_CLASSES[name]}")
    return adapter()

"""Starting a program on one chosen host of a job."""

from clusters import schedulers
from clusters.resources import Resources


def on_host(scheduler: str, resources: Resources, step_variables: str = "") -> str:
    return schedulers.get(scheduler).on_host_command(resources, step_variables)

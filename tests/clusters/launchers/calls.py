"""Calling a launcher as the job script does."""

from clusters import launchers
from clusters.launchers import Launch
from clusters.shell import join

KABRE = (
    "-bind-to none -map-by slot -x HOROVOD_MPI_THREADS_DISABLE=1 -x NCCL_DEBUG=INFO "
    "-x LD_LIBRARY_PATH -x PATH -mca pml ob1 -mca btl ^openib"
)


def call(name, launch: Launch, *command):
    """Bash text that starts `command` for each rank. It must hold under `set -eu` too."""
    body = launchers.get(name).command(launch)
    return f"launch() {{\n{body}\n}}\nset -eu\nlaunch {join(command)}"


def as_rank(name, script):
    """A command that runs bash text with `$rank` set from the launcher's variables."""
    rank = ""
    for variable in reversed(launchers.get(name).rank_variables):
        rank = f"${{{variable}:-{rank}}}"
    return "/bin/bash", "-c", f"rank={rank}; {script}"

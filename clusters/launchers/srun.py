"""Slurm's own launcher."""

from clusters.launchers.base import Launch, Launcher
from clusters.launchers.fragments import (
    HOST_LIST,
    HOSTS_RESERVED,
    RANK_COUNT_RESERVED,
    SURVIVE_SIGNALS,
    flags,
    line,
)
from clusters.resources import ResourceError

_RESERVED = {
    "-n --ntasks -N --nodes --ntasks-per-node": RANK_COUNT_RESERVED,
    "-w --nodelist -x --exclude -F --nodefile -r --relative": HOSTS_RESERVED,
}


def step(nodes: int, tasks_per_node: int, cpus_per_task: int) -> str:
    """An srun on the run's hosts, which in a packed job are only some of the job's."""
    # Since 22.05 srun does not inherit --cpus-per-task from the job.
    return (
        f"srun --nodes={nodes} --ntasks={nodes * tasks_per_node} "
        f"--ntasks-per-node={tasks_per_node} --cpus-per-task={cpus_per_task} "
        f"--nodelist={HOST_LIST} --export=ALL --kill-on-bad-exit=1"
    )


class Srun(Launcher):
    name = "srun"
    rank_variables = ("SLURM_PROCID",)

    def command(self, launch: Launch) -> str:
        if launch.scheduler != "slurm":
            raise ResourceError(
                "launcher",
                f"srun needs Slurm, and this cluster's scheduler is {launch.scheduler}. "
                "Choose mpirun, or plain for one node.",
            )
        resources = launch.resources
        srun = step(resources.nodes, resources.ranks_per_node, resources.cpus_per_rank)
        return f"{SURVIVE_SIGNALS}\n{line(srun, *flags(launch, _RESERVED))}"

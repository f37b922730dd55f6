"""One process for each rank on a single node, with no MPI."""

from clusters.launchers.base import Launch, Launcher
from clusters.launchers.fragments import SURVIVE_SIGNALS, supervise
from clusters.resources import ResourceError


class Plain(Launcher):
    name = "plain"
    rank_variables = ("QBOARD_PLAIN_RANK",)

    def command(self, launch: Launch) -> str:
        resources = launch.resources
        if resources.nodes > 1:
            srun = "srun, " if launch.scheduler == "slurm" else ""
            raise ResourceError(
                "launcher",
                f"The plain launcher uses one node, and this asks for {resources.nodes}. "
                f"Choose {srun}mpirun, horovodrun or torchrun.",
            )
        if launch.user_args:
            raise ResourceError(
                "launcher_args",
                "The plain launcher takes no flags. Put them in the command, or choose a launcher.",
            )
        if resources.ranks == 1:
            return f'{SURVIVE_SIGNALS}\nQBOARD_PLAIN_RANK=0 "$@"'
        ranks = supervise('QBOARD_PLAIN_RANK=$index "$@"', resources.ranks)
        return f"{SURVIVE_SIGNALS}\n{ranks}"

"""Cray ALPS's launcher. It picks nodes of the job that no other aprun is using."""

from clusters.launchers.base import Launch, Launcher
from clusters.launchers.fragments import (
    HOSTS_RESERVED,
    RANK_COUNT_RESERVED,
    SURVIVE_SIGNALS,
    flags,
    line,
    mentions,
)
from clusters.resources import ResourceError

_RESERVED = {
    "-n --pes -N --pes-per-node": RANK_COUNT_RESERVED,
    "-L --node-list -l --node-list-file": HOSTS_RESERVED,
    "-d --cpus-per-pe": "resources.cpus_per_rank sets that",
}


class Aprun(Launcher):
    name = "aprun"
    rank_variables = ("ALPS_APP_PE", "PALS_RANKID", "PMI_RANK")

    def command(self, launch: Launch) -> str:
        if launch.scheduler == "direct":
            raise ResourceError(
                "launcher", "aprun needs a Cray's batch system. Choose plain or mpirun."
            )
        resources = launch.resources
        extra = flags(launch, _RESERVED)
        # -b runs the program from the node's own disk, where aprun would copy it over.
        aprun = (
            f"aprun -b -n {resources.ranks} -N {resources.ranks_per_node} "
            f"-d {resources.cpus_per_rank}"
        )
        binding = "" if mentions(extra, r"^--?(cc|cpu-bind)") else "-cc depth"
        return f"{SURVIVE_SIGNALS}\n{line(aprun, binding, *extra)}"

"""Horovod's launcher. On several nodes it needs SSH between them without a password."""

from clusters.launchers.base import Launch, Launcher
from clusters.launchers.fragments import (
    COUNT_IS_OURS,
    HOSTS_ARE_OURS,
    OUTLIVE_SIGNALS,
    flags,
    hosts_with_slots,
    line,
)

_RESERVED = {
    "-np --num-proc --min-np --max-np --min-num-proc --max-num-proc": COUNT_IS_OURS,
    "-H --hosts -hostfile --hostfile --host-discovery-script": HOSTS_ARE_OURS,
}


class Horovodrun(Launcher):
    name = "horovodrun"
    # Over Gloo it sets its own variable, and over MPI it leaves that to mpirun.
    rank_variables = ("HOROVOD_RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK")

    def command(self, launch: Launch) -> str:
        ranks = launch.resources.ranks
        horovodrun = f"horovodrun -np {ranks} -H {hosts_with_slots(ranks)}"
        return f"{OUTLIVE_SIGNALS}\n{line(horovodrun, *flags(launch, _RESERVED))}"

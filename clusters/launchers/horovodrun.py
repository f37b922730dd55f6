"""Horovod's launcher. It reaches the other nodes with ssh, except under PBS."""

from clusters.launchers.base import Launch, Launcher
from clusters.launchers.fragments import (
    HOSTS_RESERVED,
    RANK_COUNT_RESERVED,
    SURVIVE_SIGNALS,
    flags,
    hosts_with_slots,
    line,
)
from clusters.launchers.without_ssh import replace_ssh

_RESERVED = {
    "-np --num-proc --min-np --max-np --min-num-proc --max-num-proc": RANK_COUNT_RESERVED,
    "-H --hosts -hostfile --hostfile --host-discovery-script": HOSTS_RESERVED,
}


class Horovodrun(Launcher):
    name = "horovodrun"
    # Over Gloo it sets its own variable, and over MPI it leaves that to mpirun.
    rank_variables = ("HOROVOD_RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK")

    def command(self, launch: Launch) -> str:
        ranks = launch.resources.ranks
        horovodrun = f"horovodrun -np {ranks} -H {hosts_with_slots(ranks)}"
        command = line(horovodrun, *flags(launch, _RESERVED))
        return "\n".join([SURVIVE_SIGNALS, *replace_ssh(launch), command])

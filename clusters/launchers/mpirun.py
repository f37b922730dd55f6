"""mpirun, in the dialect that the job finds: Open MPI, Hydra (MPICH, Intel MPI) or Cray PALS."""

from clusters import schedulers
from clusters.launchers.base import Launch, Launcher
from clusters.launchers.fragments import (
    HOSTS_RESERVED,
    RANK_COUNT_RESERVED,
    SURVIVE_SIGNALS,
    flags,
    hosts_with_slots,
    line,
    mentions,
)
from clusters.launchers.without_ssh import replace_ssh

_RESERVED = {
    "-n --n -np --np -c -N -ppn --ppn -npernode --npernode -perhost": RANK_COUNT_RESERVED,
    "-H -host --host -hosts --hosts -f -hostfile --hostfile": HOSTS_RESERVED,
    "-machinefile --machinefile -default-hostfile --default-hostfile": HOSTS_RESERVED,
}

# With more slots than ranks (a packed job, several CPUs for a rank), MPI would crowd the ranks
# onto the first hosts. ompi_info lists no allocators since version 5, which has them built in.
_DETECT = """\
local dialect=other placed=''
case $(mpirun --version 2>&1 || mpiexec --version 2>&1) in
  *'Open MPI'* | *OpenRTE* | *'Spectrum MPI'*) dialect=openmpi ;;
  *HYDRA* | *'Intel(R) MPI'*) dialect=hydra ;;
  *' version '*' revision '*) dialect=pals ;;
esac"""
_ASK_SCHEDULER = """\
[ "{slots}" != {ranks} ] || placed=-placed
if [ "$dialect$placed" = openmpi-placed ]; then
  ompi_info 2>/dev/null |
    awk '/MCA ras:/ {{n++}} /MCA ras: ({component}) / {{ok = 1}} END {{exit n && !ok}}' || placed=''
fi"""

# `direct` runs jobs as whoever runs the portal, which in a container is often root.
_ALLOW_ROOT = "export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1"


class Mpirun(Launcher):
    name = "mpirun"
    rank_variables = ("OMPI_COMM_WORLD_RANK", "PALS_RANKID", "PMI_RANK", "PMIX_RANK")

    def command(self, launch: Launch) -> str:
        parts = [SURVIVE_SIGNALS, *replace_ssh(launch), _DETECT]
        if launch.scheduler == "direct":
            parts.append(_ALLOW_ROOT)
        if mpi := schedulers.get(launch.scheduler).mpi_integration:
            ranks = launch.resources.ranks
            parts.append(
                _ASK_SCHEDULER.format(slots=mpi.slots, ranks=ranks, component=mpi.component)
            )
        cases = (f"  {case}) {command} ;;" for case, command in _command_lines(launch).items())
        return "\n".join([*parts, "case $dialect$placed in", *cases, "esac"])


def _command_lines(launch: Launch) -> dict[str, str]:
    resources = launch.resources
    extra = flags(launch, _RESERVED)
    mpirun = f"mpirun -np {resources.ranks}"
    hosts = hosts_with_slots(resources.ranks)
    # Open MPI and PALS would tie each rank, with all its threads, to one core.
    free = not mentions(extra, r"bind|pe=|rankfile|cpus-per|cpu-(set|list)|depth")
    unbound = "--bind-to none" if free else ""  # Open MPI 5 needs both dashes
    return {
        "openmpi-placed": line(mpirun, unbound, *extra),
        "openmpi": line(mpirun, f"--host {hosts}", unbound, *extra),
        "hydra-placed": line(mpirun, f"-ppn {resources.ranks_per_node}", *extra),
        "hydra": line(mpirun, f'-ppn {resources.ranks_per_node} -f "$QBOARD_HOSTFILE"', *extra),
        "pals*": line(
            f"mpiexec -n {resources.ranks} --ppn {resources.ranks_per_node}",
            '--hostfile "$QBOARD_HOSTFILE"',
            "--cpu-bind none" if free else "",
            *extra,
        ),
        "*": line(mpirun, *extra),
    }

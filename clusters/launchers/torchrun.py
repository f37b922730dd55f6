"""PyTorch's launcher: one agent on each node, which meet at the run's first host."""

from clusters import schedulers
from clusters.launchers.base import Launch, Launcher
from clusters.launchers.fragments import (
    RANK_COUNT_RESERVED,
    SOFTWARE_VARIABLES,
    SURVIVE_SIGNALS,
    flags,
    line,
    supervise,
)
from clusters.launchers.srun import step
from clusters.resources import ResourceError

_RESERVED = {
    "--nnodes --nproc_per_node --nproc-per-node --node_rank --node-rank": RANK_COUNT_RESERVED,
    "--master_addr --master-addr --master_port --master-port --standalone --rdzv_endpoint "
    "--rdzv-endpoint --rdzv_backend --rdzv-backend": "the ranks meet at the job's first host",
    "-m --module --run_path --run-path": "the command names the program, as in `python -m train`",
}

# The port is below those that Linux hands out, and differs between runs that share a node.
_PICK_PORT = """\
local port
port=$(echo "${QBOARD_HOSTFILE-} $BASHPID" | cksum)
port=$((20000 + ${port%% *} % 12000))"""

# Remote starters pass on little of the environment, and some put their arguments through a shell.
# The agent's script avoids both; its argument is the node's rank.
_WRITE_AGENT = """\
local agent=$QBOARD_HOSTFILE.torchrun
{{
  declare -p {variables} 2>/dev/null || :
  printf 'cd %q || exit\\n' "$PWD"
  echo 'exec torchrun --node_rank="${{1:-$SLURM_NODEID}}" \\'
  printf ' %q' {arguments}
  echo
}} >"$agent" || return"""

_READ_HOSTS = """\
local hosts
mapfile -t hosts <"$QBOARD_HOSTFILE"
if [ "${{#hosts[@]}}" != {nodes} ]; then
  echo "torchrun needs {nodes} hosts, and the scheduler gave ${{#hosts[@]}}: ${{hosts[*]}}" >&2
  return 1
fi"""


class Torchrun(Launcher):
    name = "torchrun"
    rank_variables = ("RANK",)

    def command(self, launch: Launch) -> str:
        resources = launch.resources
        nodes = resources.nodes
        # Every version knows the flags with underscores; those with dashes came in 2.0.
        arguments = line(
            f"--nnodes={nodes} --nproc_per_node={resources.ranks_per_node}",
            '--master_addr="${hosts[0]}"' if nodes > 1 else "--master_addr=127.0.0.1",
            '--master_port="$port"',
            *flags(launch, _RESERVED),
            "--no_python",
        )
        if nodes == 1:
            return "\n".join([SURVIVE_SIGNALS, _PICK_PORT, f"torchrun {arguments}"])
        return "\n".join(
            [
                SURVIVE_SIGNALS,
                _PICK_PORT,
                _READ_HOSTS.format(nodes=nodes),
                _WRITE_AGENT.format(arguments=arguments, variables=SOFTWARE_VARIABLES),
                _start_agents(launch),
            ]
        )


def _start_agents(launch: Launch) -> str:
    resources = launch.resources
    if launch.scheduler == "slurm":
        return f'{step(resources.nodes, 1, resources.cpus_per_node)} /bin/bash "$agent"'
    remote_shell = schedulers.get(launch.scheduler).remote_shell
    if remote_shell is None:
        raise ResourceError(
            "resources.nodes",
            f"The {launch.scheduler} scheduler has one node, and this asks for {resources.nodes}.",
        )
    start = f'{remote_shell} "${{hosts[index]}}" /bin/bash "$agent" "$index"'
    return supervise(start, resources.nodes)

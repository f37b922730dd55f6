"""One process for each rank on a single node, with no MPI."""

from clusters.launchers.base import Launch, Launcher
from clusters.launchers.fragments import OUTLIVE_SIGNALS
from clusters.resources import ResourceError

# This polls because `wait -n` is newer than the bash 4.2 of many clusters.
_SUPERVISE = """\
local rank pid code status=0 told='' alive='' left
trap 'told=yes' TERM
for ((rank = 0; rank < {ranks}; rank++)); do
  QBOARD_PLAIN_RANK=$rank "$@" &
  alive="$alive $!"
done
while [ -n "$alive" ]; do
  sleep 0.2 || :
  left=''
  for pid in $alive; do
    if kill -0 "$pid" 2>/dev/null; then
      left="$left $pid"
    else
      code=0
      wait "$pid" || code=$?
      [ "$status" != 0 ] || status=$code
    fi
  done
  alive=$left
  if [ "$status" != 0 ] && [ -z "$told" ]; then
    told=yes
    for pid in $alive; do kill -TERM "$pid" 2>/dev/null || :; done
  fi
done
return "$status\""""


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
            return f'{OUTLIVE_SIGNALS}\nQBOARD_PLAIN_RANK=0 "$@"'
        return f"{OUTLIVE_SIGNALS}\n{_SUPERVISE.format(ranks=resources.ranks)}"

"""Starts MPI's and Horovod's helpers through PBS, where nodes may not ssh to each other.

Open MPI, MPICH and horovodrun all run the first `ssh` on the PATH, so the launcher is given one
that calls the scheduler's remote shell. An MPI that speaks to PBS itself never runs it, and the
ranks get the job's own PATH back.
"""

import textwrap

from clusters import schedulers
from clusters.launchers.base import Launch
from clusters.launchers.fragments import SOFTWARE_VARIABLES
from clusters.schedulers.pbs import Pbs

# horovodrun puts options after the host too. Open MPI drops the host's domain, which PBS wants.
# Like ssh, this gives the command to a shell, where PBS would run it as it is.
_SSH = """\
qboard_ssh() {{
  local host='' name script code
  while [ $# != 0 ]; do
    case $1 in
      -[bcDEeFIiJLlmOopQRSWw]) shift ;;
      -*) ;;
      *) [ -z "$host" ] || break; host=${{1#*@}} ;;
    esac
    shift
  done
  while read -r name; do
    [ "${{name%%.*}}" != "$host" ] || host=$name
  done <"$QBOARD_HOSTFILE"
  script=$(mktemp "$0.XXXXXX") || return 255
  {{ declare -p {variables} 2>/dev/null; printf '%s\\n' "$*"; }} >"$script"
  {remote_shell} "$host" /bin/bash "$script" </dev/null
  code=$?
  rm -f "$script"
  return "$code"
}}
local bin=$QBOARD_HOSTFILE.bin
mkdir -p "$bin" || return
printf '#!/bin/bash\\n%s\\nqboard_ssh "$@"\\n' "$(declare -f qboard_ssh)" >"$bin/ssh" || return
chmod +x "$bin/ssh" || return
local -x PATH=$bin:$PATH"""

# Only the job's first node is sure to reach the others, and PBS ends a daemon that detaches.
# Open MPI 5 has the second set of names.
_OPEN_MPI = """\
local -x OMPI_MCA_plm_rsh_no_tree_spawn=1 OMPI_MCA_orte_leave_session_attached=1
local -x PRTE_MCA_plm_ssh_no_tree_spawn=1 PRTE_MCA_prte_leave_session_attached=1
local -x OMPI_MCA_plm_rsh_num_concurrent={count} PRTE_MCA_plm_ssh_num_concurrent={count}"""


def replace_ssh(launch: Launch) -> list[str]:
    """The lines that go before the launcher's command. Only PBS needs any."""
    scheduler = schedulers.get(launch.scheduler)
    if not (isinstance(scheduler, Pbs) and scheduler.remote_shell):
        return []
    ssh = _SSH.format(remote_shell=scheduler.remote_shell, variables=SOFTWARE_VARIABLES)
    body = f"{ssh}\n{_OPEN_MPI.format(count=launch.resources.nodes + 1)}"
    # Where PBS's commands come from a module, a set-up may have unloaded them.
    program = scheduler.remote_shell.split()[0]
    return [f"if command -v {program} >/dev/null; then", textwrap.indent(body, "  "), "fi"]

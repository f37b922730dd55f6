"""Slurm sites with several clusters, where each command must be told which one is meant."""

import re
import shlex
from collections.abc import Iterable
from contextlib import suppress

from clusters.shell import quote

# sacct is the one command that ignores the variable.
SACCT_FLAG = '${SLURM_CLUSTERS:+"--clusters=$SLURM_CLUSTERS"}'

_FLAG = re.compile(r"(?:^|\0)(?:-M\0?|--clusters?[=\0])([^\0]*)")
# $SBATCH_CLUSTERS acts on sbatch alone. Of a list, only one is used, as ids repeat between them.
_FROM_PROFILE = (
    "SLURM_CLUSTERS=${SLURM_CLUSTERS:-${SBATCH_CLUSTERS-}}; "
    "export SLURM_CLUSTERS=${SLURM_CLUSTERS%%,*}; unset SBATCH_CLUSTERS; "
    "[[ ${SLURM_CLUSTERS:-all} != all ]] || unset SLURM_CLUSTERS"
)


def named_in(directives: Iterable[str]) -> list[str]:
    """The values of `--clusters` and `-M`, in order."""
    names = []
    for directive in directives:
        if "-M" in directive or "--cluster" in directive:
            with suppress(ValueError):  # an unclosed quote is refused elsewhere
                names += _FLAG.findall("\0".join(shlex.split(directive)))
    return names


def on_cluster(name: str, command: str) -> str:
    """Bash that runs `command` on that cluster, or without a name on the user's usual one."""
    choice = f"export SLURM_CLUSTERS={quote(name)}" if name else _FROM_PROFILE
    # A filter such as $SQUEUE_PARTITION in the user's start-up files would hide live jobs.
    no_filters = 'unset "${!SQUEUE_@}" "${!SCANCEL_@}" "${!SACCT_@}"'
    # In a federation, a sibling cluster may take the job.
    federation = "export SQUEUE_FEDERATION=1 SACCT_FEDERATION=1"
    return f"({no_filters}; {federation}; {choice}; {command})"

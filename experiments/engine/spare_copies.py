"""Remove the copies of the code that runs hand on (`remote/code.sh`), once no run is left."""

import logging

from clusters.errors import ClusterError
from clusters.shell import join
from experiments.engine.lease import Cycle
from experiments.states import LIVE, ExperimentState

# The rename takes them from any run that starts later. Removing many files may go on afterwards.
_SCRIPT = """\
for top; do
  mv -T "$top/spare" "$top/spare.$$" 2>/dev/null || continue
  setsid bash --norc -c 'rm -rf "$0" || { find "$0" -type d -exec chmod u+w {} +; rm -rf "$0"; }' \\
    "$top/spare.$$" </dev/null >/dev/null 2>&1 &
  for ((tick = 0; tick < 100; tick++)); do [[ -e $top/spare.$$ ]] || break; sleep 0.02; done
done
"""

log = logging.getLogger(__name__)


def remove(cycle: Cycle) -> None:
    if cycle.read_at is None:  # the cluster has not answered in this cycle
        return
    ending = cycle.experiments().exclude(directory="").exclude(runs__state__in=LIVE)
    ending = ending.exclude(state=ExperimentState.PAUSED, budget__gt=0).filter(
        is_unreconciled=False
    )
    if directories := [it.directory for it in ending if it.spec.code]:
        try:
            cycle.run(f"set -- {join(directories)}\n{_SCRIPT}")
        except ClusterError as error:
            log.warning("Spare copies of code stay in %s: %s", ", ".join(directories), error)

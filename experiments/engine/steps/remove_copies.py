"""Remove an experiment's spare copies of its code (`remote/code.sh`) once no run needs one."""

import logging

from clusters.errors import ClusterError
from clusters.shell import join
from experiments import remote
from experiments.engine.lease import Cycle
from experiments.models import Attempt
from experiments.models.states import LIVE, ExperimentState, Reason

# The rename hides the copies from any run that starts later. Removing many files is slow, so that
# goes on in the background if it takes more than 2 s.
_REMOVE_FUNCTION = """\
remove() { # EXPERIMENT_DIR KILLED_ATTEMPT_DIR...
  local tick trash=$1/spare.$$
  mv -T "$1/spare" "$trash" 2>/dev/null || return 0
  setsid bash --norc -c "$(declare -p QBOARD_FILE_STATE; declare -f)"'
    qboard_remove_spares "$@"' bash "$trash" "$@" </dev/null >/dev/null 2>&1 &
  for ((tick = 0; tick < 100; tick++)); do [[ -e $trash ]] || break; sleep 0.02; done
}"""

log = logging.getLogger(__name__)


def remove_copies(cycle: Cycle) -> None:
    if cycle.read_at is None:  # the cluster has not answered in this cycle
        return
    ending = cycle.experiments().filter(is_unreconciled=False).exclude(directory="")
    ending = ending.exclude(runs__state__in=LIVE).exclude(
        state=ExperimentState.PAUSED, budget__gt=0
    )
    lines = []
    for experiment in (it for it in ending if it.spec.code):
        unrecorded = Attempt.objects.filter(job__experiment=experiment, exit_code=None)
        # Killed attempts could not give their copies back. A lost run may still be using its own.
        killed = unrecorded.exclude(started_at=None).exclude(outcome=Reason.NO_RECORD)
        directories = [it.directory for it in killed.select_related("run", "job__experiment")]
        lines.append(join(["remove", experiment.directory, *directories]))
    try:
        if lines:
            cycle.run("\n".join([remote.source("code.sh"), _REMOVE_FUNCTION, *lines]))
    except ClusterError as error:
        log.warning("Spare copies of code stay on %s: %s", cycle.cluster, error)

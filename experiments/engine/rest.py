"""When the control steps have nothing to do until something changes.

A step that waits for time to pass, and not for a change, must be covered here or must call
`cycle.schedule_next`.
"""

from datetime import datetime

from django.db.models import Min, Q

from experiments.engine.lease import Cycle
from experiments.models import Attempt, Job
from experiments.models.states import JobPhase

_IN_SCHEDULER = Q(phase=JobPhase.ACCEPTED, left_at=None, ended_at=None)
_DEFERRED = Q(phase=JobPhase.UNSENT, retry_at__isnull=False)
_TOLD_TO_END = _IN_SCHEDULER & Q(is_marked=True, cancel_sent_at__isnull=False)  # see `poll`
_GOES_ON = (_IN_SCHEDULER | _DEFERRED) & Q(cancel_wanted=False) & ~Q(tracking=Job.Tracking.NONE)
_STEADY_JOB = _GOES_ON | _TOLD_TO_END
_UNSTEADY_ATTEMPT = (
    Q(end_seen_at__isnull=False)
    | (~Q(run__stop_reason="") & Q(job__cancel_wanted=False))
    | Q(job__experiment__site__packed=True, delivered=False)
)


def lasts_until(cycle: Cycle, latest: datetime) -> datetime | None:
    """The time of the next control pass, or None if something is being sent, stopped or ended."""
    if (
        cycle.jobs().exclude(_STEADY_JOB).exists()
        or cycle.attempts().filter(_UNSTEADY_ATTEMPT).exists()
        or cycle.experiments().filter(is_unreconciled=True).exists()
    ):
        return None
    attached = Attempt.objects.filter(job__in=cycle.jobs().filter(tracking=Job.Tracking.SCHEDULER))
    retry_at = cycle.jobs().filter(_DEFERRED).aggregate(at=Min("retry_at"))["at"]
    scan_at = attached.aggregate(at=Min("scan_at"))["at"]
    return min(latest, retry_at or latest, scan_at or latest)

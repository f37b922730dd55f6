"""How long attempts and runs took, by their jobs' clocks. Callers are inside `cycle.write()`."""

from datetime import timedelta

from django.db.models import Subquery

from clusters.models import Lease
from experiments.models import Attempt, Run


def record_start(attempt: Attempt) -> None:
    """Set the run's start, and the clock offset by which its running time is shown."""
    run, job = attempt.run, attempt.job
    run.started_at = run.started_at or attempt.started_at
    offset = Lease.objects.filter(account=job.experiment.account_id).values("clock_offset")
    Run.objects.filter(pk=run.pk).update(started_at=run.started_at, clock_offset=Subquery(offset))
    if run.started_at != attempt.started_at:
        update_time_spent(run)


def record_cut_off(attempt: Attempt) -> None:
    """End an attempt that has no exit record at the time when its job was last known to run."""
    if attempt.started_at and not (attempt.ended_at or attempt.cut_off_at):
        attempt.cut_off_at = max(attempt.job.counted_to or attempt.started_at, attempt.started_at)
        attempt.save(update_fields=["cut_off_at"])
        update_time_spent(attempt.run)


def update_time_spent(run: Run) -> None:
    """Sum the run's attempts, leaving out the waits between them."""
    run.time_spent, run.running_since = timedelta(), None
    for attempt in run.attempts.exclude(started_at=None):
        assert attempt.started_at
        if attempt.ran_until:
            run.time_spent += max(attempt.ran_until - attempt.started_at, timedelta())
        elif attempt.is_open:
            run.running_since = attempt.started_at
    run.save(update_fields=["time_spent", "running_since"])

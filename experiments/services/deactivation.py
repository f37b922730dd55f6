"""End the work of a user who has been deactivated."""

from clusters.models import Account, Lease
from experiments.models import Event, EventKind, Job
from experiments.models.states import UNFINISHED, JobPhase, Reason
from experiments.services import transitions


def end_work(account: Account) -> None:
    """Cancel all of a deactivated user's runs, and keep the login for as long as it has jobs."""
    message = f"{account.user} was deactivated."
    for experiment in account.experiments.filter(state__in=UNFINISHED):
        if transitions.stop_all(experiment, Reason.CANCELLED, message):
            Event.record(experiment, EventKind.CANCEL, message)
        transitions.update_state(experiment)
    jobs = Job.objects.filter(experiment__account=account).exclude(phase=JobPhase.CLOSED)
    Lease.objects.filter(account=account).update(is_ending_jobs=jobs.exists())

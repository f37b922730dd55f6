"""End the work of a user who has been deactivated."""

from clusters.models import Account, Lease
from experiments.models import Attempt, Event, EventKind, Experiment, Job
from experiments.models.states import LIVE, UNFINISHED, JobPhase, Reason, RunState
from experiments.services import transitions


def end_work(account: Account) -> None:
    """Cancel all of a deactivated user's runs, and keep the login for as long as it has jobs."""
    message = f"{account.user} was deactivated."
    for experiment in account.experiments.filter(state__in=UNFINISHED):
        if not experiment.is_submitted:
            _stop_following(experiment, f"{message} qboard no longer follows the job.")
        elif transitions.stop_all(experiment, Reason.CANCELLED, message):
            Event.record(experiment, EventKind.CANCEL, message)
        transitions.update_state(experiment)
    jobs = Job.objects.filter(experiment__account=account).exclude(phase=JobPhase.CLOSED)
    Lease.objects.filter(account=account).update(is_ending_jobs=jobs.exists())


def _stop_following(experiment: Experiment, message: str) -> None:
    """A job that was sent by hand is not the portal's to end."""
    live = experiment.runs.filter(state__in=LIVE)
    transitions.move_all(experiment, live, RunState.LOST, Reason.NO_RECORD, message)
    attempts = Attempt.objects.filter(job__experiment=experiment, is_open=True)
    attempts.update(is_open=False, outcome=Reason.NO_RECORD)
    for job in experiment.jobs.exclude(phase=JobPhase.CLOSED):
        job.move(JobPhase.CLOSED)

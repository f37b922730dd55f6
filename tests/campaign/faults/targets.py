"""Choose a running run as a fault's target, and keep it running meanwhile."""

from contextlib import contextmanager

from experiments.models import Run
from experiments.models.states import RunState
from tests.campaign.database import wait_up_to
from tests.campaign.ledgers import key_of


@contextmanager
def running(testbed, rng, wanted=bool):
    """Gives the run, its execution and its hold file, or None if nothing runs for a while."""
    truth = testbed.truth
    runs = Run.objects.filter(state__in=(RunState.QUEUED, RunState.RUNNING), stop_reason="")

    def unfinished(run):
        for one in truth.executions(key_of(run))[-1:]:
            early = one.exit_code is None and len(one.points()) < one.planned_points - 1
            return one if early and not truth.ended[one.token] else None
        return None

    def candidates():
        free = (run for run in runs.select_related("experiment__account") if wanted(run))
        return [
            run for run in free if unfinished(run) and not truth.hold_file(key_of(run)).exists()
        ]

    if not (found := wait_up_to(90, candidates, pause=0.5)):
        yield None
        return
    run = rng.choice(found)
    with truth.holding(key_of(run)) as hold:
        execution = unfinished(run)
        yield execution and (run, execution, hold)


def is_submitted(run):
    return run.experiment.is_submitted

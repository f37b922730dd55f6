"""One account's turn: the steps in order, and when the next turn comes."""

import logging
import random
from collections.abc import Callable

from django.db.models import F
from django.utils import timezone

from clusters.errors import ClusterError, CommandInterrupted, Unreachable
from clusters.models import Account
from experiments.engine import lease, spare_copies
from experiments.engine.lease import Cycle, LeaseLost
from experiments.engine.steps import (
    cancel,
    collect,
    dispatch,
    freeze,
    poll,
    propose,
    reconcile,
    settle,
    spool,
    submit,
    withdraw,
)
from experiments.models import Run
from experiments.models.states import ExperimentState, JobPhase, Reason, RunState
from experiments.services import transitions

Step = Callable[[Cycle], None]


def _collect(cycle: Cycle) -> None:
    began = timezone.now()
    collect.collect(cycle)
    cycle.read_at = began


ON_THE_CLUSTER: tuple[Step, ...] = (
    cancel.cancel,
    freeze.freeze,
    reconcile.reconcile,
    dispatch.dispatch,
    submit.submit,
    spool.feed,
    poll.poll,
    _collect,
)
IN_THE_PORTAL: tuple[Step, ...] = (
    settle.settle,
    propose.propose,
    spare_copies.remove,
    settle.conclude,
)

LONGEST_BACK_OFF = 300
BLOCKED_CHECK = 60  # costs no connection, and whoever lifts a block wakes the account anyway

log = logging.getLogger(__name__)


def sync(account: Account) -> bool:
    """Run a cycle if one is due. Returns whether another is due at once."""
    cycle = lease.acquire(account)
    if cycle is None:
        return False
    try:
        _work(cycle)
    except LeaseLost:
        log.warning("Another worker took over %s in mid-cycle.", account)
    except BaseException:
        cycle.schedule_next(BLOCKED_CHECK)
        raise
    finally:
        again = lease.release(cycle)
    return again


def _work(cycle: Cycle) -> None:
    failed, obstacle = _take_steps(cycle, (withdraw.withdraw,)), None
    try:
        if not cycle.cluster.maintenance:
            failed |= _take_steps(cycle, ON_THE_CLUSTER)
    except ClusterError as error:
        obstacle = error
    failed |= _take_steps(cycle, IN_THE_PORTAL)

    with cycle.write():
        if cycle.cluster.maintenance:
            _explain_wait(cycle, Reason.PAUSED, f"Cluster {cycle.cluster} is in maintenance.")
        elif obstacle:
            _explain_wait(cycle, obstacle.reason, str(obstacle))
        failed |= isinstance(obstacle, Unreachable)
        cycle.lease.update(failures=F("failures") + 1 if failed else 0)
        failures = cycle.lease.get().failures
        has_jobs = cycle.jobs().exists()
        if not (has_jobs or cycle.account.user.is_active):
            cycle.lease.update(is_ending_jobs=False)
        if not (failed or has_jobs):  # no poll is coming that would clear it
            cycle.lease.update(poll_problem="")
    if not (has_jobs or cycle.experiments().exists()):
        cycle.next_at = None
    elif failed:
        cycle.next_at = None
        pause = min(2 ** min(failures, 10), LONGEST_BACK_OFF)
        cycle.schedule_next(cycle.elapsed + pause * random.uniform(0.75, 1.25))
    elif obstacle or cycle.cluster.maintenance:
        cycle.next_at = None
        cycle.schedule_next(BLOCKED_CHECK)
    else:
        cycle.schedule_next(cycle.cluster.file_interval if has_jobs else BLOCKED_CHECK)


def _take_steps(cycle: Cycle, steps: tuple[Step, ...]) -> bool:
    """One step's failure does not hold up the others. Returns whether any failed."""
    failed = False
    for step in steps:
        try:
            cycle.follow_clock()
            step(cycle)
        except CommandInterrupted as error:
            failed = True
            cycle.lease.update(poll_problem=str(error))
        except (ClusterError, LeaseLost):
            raise
        except Exception:
            failed = True
            log.exception("Step %s failed for %s.", step.__name__, cycle.account)
    return failed


def _explain_wait(cycle: Cycle, reason: str, message: str) -> None:
    withdraw.cancel_while_unreachable(cycle, message)
    for experiment in cycle.experiments().exclude(state=ExperimentState.PAUSED):
        transitions.set_wait_reason(experiment, reason, message)
    unsent = cycle.attempts().filter(job__phase=JobPhase.UNSENT).values("run")
    runs = Run.objects.filter(pk__in=unsent, state=RunState.WAITING)
    runs.exclude(reason=reason, message=message).update(reason=reason, message=message)

"""One sync cycle for one account: run the steps in order, and schedule the next cycle."""

import logging
import random
from collections.abc import Callable

from django.db.models import F
from django.utils import timezone

from clusters.errors import ClusterError, CommandInterrupted, Unreachable
from clusters.models import Account
from experiments.engine import lease
from experiments.engine.attached import files as attached_files
from experiments.engine.lease import Cycle, LeaseLost
from experiments.engine.steps import (
    cancel,
    close_jobs,
    collect,
    conclude,
    dispatch,
    freeze,
    poll,
    propose,
    read_imports,
    read_uploads,
    reconcile,
    remove_copies,
    reread,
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


# These need the cluster, so the first `ClusterError` skips the rest of them.
CLUSTER_STEPS: tuple[Step, ...] = (
    cancel.cancel,
    freeze.freeze,
    reconcile.reconcile,
    dispatch.dispatch,
    submit.submit,
    spool.feed,
    poll.poll,
    attached_files.scan,
    read_imports.read_imports,
    read_uploads.read_uploads,
    _collect,
)
# In their place, for the stand-in cluster of uploaded results.
UPLOAD_STEPS: tuple[Step, ...] = (read_imports.read_imports, read_uploads.read_uploads)
# These run whether or not the cluster can be reached.
PORTAL_STEPS: tuple[Step, ...] = (
    reread.reread,
    settle.settle,
    close_jobs.close_jobs,
    propose.propose,
    remove_copies.remove_copies,
    conclude.conclude,
)

MAX_BACK_OFF_SECONDS = 300
IDLE_SECONDS = 60  # between cycles that have no job to follow or cannot use the cluster

log = logging.getLogger(__name__)


def sync(account: Account) -> bool:
    """Run a cycle if one is due. Returns whether another is due at once."""
    cycle = lease.acquire(account)
    if cycle is None:
        return False
    try:
        _run_cycle(cycle)
    except LeaseLost:
        log.warning("Another worker took over %s in mid-cycle.", account)
    except BaseException:
        cycle.schedule_next(IDLE_SECONDS)
        raise
    finally:
        is_due_again = lease.release(cycle)
    return is_due_again


def _run_cycle(cycle: Cycle) -> None:
    failed, cluster_error = _run_steps(cycle, (withdraw.withdraw,)), None
    try:
        if not cycle.cluster.maintenance:
            failed |= _run_steps(cycle, UPLOAD_STEPS if cycle.cluster.is_uploads else CLUSTER_STEPS)
    except ClusterError as error:
        cluster_error = error
    failed |= _run_steps(cycle, PORTAL_STEPS)
    failed |= isinstance(cluster_error, Unreachable)

    with cycle.write():
        if cycle.cluster.maintenance:
            _explain_wait(cycle, Reason.PAUSED, f"Cluster {cycle.cluster} is in maintenance.")
        elif cluster_error:
            _explain_wait(cycle, cluster_error.reason, str(cluster_error))
        cycle.lease.update(failures=F("failures") + 1 if failed else 0)
        failures = cycle.lease.get().failures
        has_jobs = cycle.jobs().exists()
        if not (has_jobs or cycle.account.user.is_active):
            cycle.lease.update(is_ending_jobs=False)  # a deactivated user's login can be dropped
        if not (failed or has_jobs):  # no poll is coming that would clear it
            cycle.lease.update(poll_problem="")
    is_blocked = cycle.cluster.maintenance or cluster_error is not None
    _schedule(cycle, failures, has_jobs=has_jobs, is_blocked=is_blocked)


def _schedule(cycle: Cycle, failures: int, *, has_jobs: bool, is_blocked: bool) -> None:
    """Set the next cycle's time. The steps' requests for an early one count only if all is well."""
    if not (has_jobs or cycle.experiments().exists()):
        cycle.next_at = None
    elif failures:
        cycle.next_at = None
        pause = min(2 ** min(failures, 10), MAX_BACK_OFF_SECONDS)
        cycle.schedule_next(cycle.elapsed + pause * random.uniform(0.75, 1.25))
    elif is_blocked:  # checking needs no connection, and lifting a block wakes the account anyway
        cycle.next_at = None
        cycle.schedule_next(IDLE_SECONDS)
    else:
        cycle.schedule_next(cycle.cluster.file_interval if has_jobs else IDLE_SECONDS)


def _run_steps(cycle: Cycle, steps: tuple[Step, ...]) -> bool:
    """Run each step, even if an earlier one failed. Returns whether any failed."""
    failed = False
    for step in steps:
        try:
            cycle.check_clock()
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
    """Show on the account's waiting runs why the cluster cannot be used."""
    withdraw.cancel_while_unreachable(cycle, message)
    for experiment in cycle.experiments().exclude(state=ExperimentState.PAUSED):
        transitions.set_wait_reason(experiment, reason, message)
    unsent = cycle.attempts().filter(job__phase=JobPhase.UNSENT).values("run")
    runs = Run.objects.filter(pk__in=unsent, state=RunState.WAITING)
    runs.exclude(reason=reason, message=message).update(reason=reason, message=message)

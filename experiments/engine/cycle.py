"""One sync cycle for one account: run the steps in order, and schedule the next cycle.

Most cycles only follow the account's jobs and files. The control steps run after a change, while
something is under way, and every few minutes.
"""

import logging
import random
from collections.abc import Callable
from datetime import timedelta

from django.db.models import F
from django.utils import timezone

from clusters.errors import ClusterError, CommandInterrupted, Unreachable
from clusters.models import Account
from experiments.engine import lease, memory, rest, slots
from experiments.engine.attached import files as attached_files
from experiments.engine.lease import Cycle, LeaseLost
from experiments.engine.steps import (
    cancel,
    close_jobs,
    collect,
    conclude,
    dispatch,
    follow_parents,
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


# These begin a control pass, and need no cluster.
FIRST_STEPS: tuple[Step, ...] = (follow_parents.follow_parents, withdraw.withdraw)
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
# In their place, in a cycle that is no control pass.
TAIL_STEPS: tuple[Step, ...] = (poll.poll, _collect)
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
CONTROL_INTERVAL = 300  # seconds between control passes at most, in case a change is missed

log = logging.getLogger(__name__)


def sync(account: Account | int) -> bool:
    """Run a cycle if one is due. Returns whether another is due at once."""
    cycle = lease.acquire(account)
    if cycle is None:
        return False
    try:
        with cycle.noting_changes():
            _run_cycle(cycle)
        if cycle.next_at:
            memory.keep(cycle.account.pk, cycle.memory)
    except LeaseLost:
        log.warning("Another worker took over %s in mid-cycle.", cycle.account)
    except BaseException:
        cycle.schedule_next(IDLE_SECONDS)
        raise
    finally:
        is_due_again = lease.release(cycle)
    return is_due_again


def _run_cycle(cycle: Cycle) -> None:
    cycle.check_clock()
    cycle.is_control |= cycle.has_changed
    failed, cluster_error = cycle.is_control and _run_steps(cycle, FIRST_STEPS), None
    try:
        failed |= _run_steps(cycle, _cluster_steps(cycle))
    except ClusterError as error:
        cluster_error = error
    if cycle.is_control or cycle.has_changed or failed or cluster_error or _may_stop_early(cycle):
        failed |= _run_steps(cycle, PORTAL_STEPS)
        _finish(cycle, cluster_error, failed=failed or isinstance(cluster_error, Unreachable))
    else:
        cycle.schedule_tail(cycle.cluster.file_interval if cycle.memory.has_jobs else IDLE_SECONDS)


def _cluster_steps(cycle: Cycle) -> tuple[Step, ...]:
    if cycle.cluster.maintenance:
        return ()
    if cycle.cluster.is_uploads:
        return UPLOAD_STEPS
    if cycle.is_control:
        return CLUSTER_STEPS
    return TAIL_STEPS if cycle.memory.has_jobs else ()


def _may_stop_early(cycle: Cycle) -> bool:
    files = cycle.memory.watchlist
    return bool(files and files.stopping_early & cycle.with_new_points)


def _finish(cycle: Cycle, cluster_error: ClusterError | None, *, failed: bool) -> None:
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
    cycle.memory.has_jobs, cycle.memory.is_failing = has_jobs, failed
    if (
        cycle.has_changed or failed or is_blocked
    ):  # one step's change may be work for an earlier one
        cycle.memory.control_at = None
    elif cycle.is_control:
        pause = timedelta(seconds=CONTROL_INTERVAL * random.uniform(0.75, 1))
        cycle.memory.control_at = rest.lasts_until(cycle, cycle.started_at + pause)
    if cycle.cluster.slots:
        slots.wake_waiting_accounts(cycle)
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
        cycle.schedule_tail(cycle.cluster.file_interval if has_jobs else IDLE_SECONDS)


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

"""A worker's exclusive right to run one account's cycle.

Taking the lease raises its epoch, and every write checks the epoch first. So a worker that stalled
and was replaced can write nothing.
"""

import logging
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.db import InterfaceError, OperationalError, connection, transaction
from django.db.models import F, Model, Q, QuerySet
from django.utils import timezone

from clusters import shell
from clusters.connections import pool, workers
from clusters.errors import ClusterError
from clusters.models import Account, Cluster, Lease, Usage
from clusters.models.work import CLOCK_TOLERANCE
from clusters.transports.base import Transport
from experiments.engine import clocks, lease_row, memory
from experiments.models import Attempt, Chunk, Experiment, Job, Series, Stream
from experiments.models.states import UNFINISHED, JobPhase
from experiments.models.usage import NodeUsage

DURATION = timedelta(seconds=30)  # the worker's heartbeat renews it
EARLY = timedelta(seconds=0.5)  # beat ticks once a second, so work is taken up to half a tick early

_WRITE = re.compile(r'(INSERT)[A-Z ]* "(\w+)"|(?:UPDATE|DELETE FROM) "(\w+)"')
# Tables whose changes give the control steps nothing to do
_ROUTINE = {it._meta.db_table for it in (Lease, Usage, Cluster, Stream, Series, Chunk, NodeUsage)}

log = logging.getLogger(__name__)
_held: dict[int, int] = {}  # this process's epochs, by account
_held_lock = threading.Lock()


class LeaseLost(Exception):
    """Another worker has taken the lease, so this cycle must stop without writing."""


@dataclass
class IsolatedWork:
    """What `Cycle.isolate_errors` yields. Read `failed` after the block."""

    failed: bool = False


class Cycle:
    """What the steps of one cycle share: the account, its lease and its connection."""

    def __init__(self, row: Lease) -> None:
        """`row` is from `lease_row.read`, just before the lease was taken."""
        self.epoch, self.started_at = row.epoch + 1, timezone.now()
        self.clock_origin = clocks.origin() if row.clock_origin is None else row.clock_origin
        self.polled_at, self.next_poll_at = row.polled_at, lease_row.next_poll_at(row)
        self.memory = memory.take(row, self.started_at + EARLY)
        self.account, self.cluster = self.memory.account, self.memory.account.cluster
        self.is_control = self.memory.control_at is None
        self.has_written = False
        self.has_changed = False  # something that the control steps may have to act on
        self.next_at: datetime | None = None
        self.read_at: datetime | None = None  # when `collect` began, if it has succeeded
        self.with_new_points: set[int] = set()  # ids of experiments

    @property
    def lease(self) -> QuerySet[Lease]:
        return Lease.objects.filter(account=self.account, epoch=self.epoch)

    @property
    def grace(self) -> timedelta:
        return timedelta(seconds=self.cluster.grace_period)

    @property
    def elapsed(self) -> float:
        return (timezone.now() - self.started_at).total_seconds()

    @contextmanager
    def write(self) -> Iterator[None]:
        """A short transaction that checks the lease. It must not span SSH, parsing or fitting."""
        with transaction.atomic():
            if not lease_row.renew(self.account.pk, self.epoch, timezone.now() + DURATION):
                raise LeaseLost
            self.has_written = True
            yield

    @contextmanager
    def isolate_errors(self, subject: Model) -> Iterator[IsolatedWork]:
        """Keep an error in the work for one row from stopping the work for other rows.

        The error is logged and sets `failed` on the yielded object. Inside `write()`, the block's
        changes to the database are rolled back. Errors of the database connection, the cluster or
        the lease affect every row, so those are raised.
        """
        work = IsolatedWork()
        try:
            with transaction.atomic() if connection.in_atomic_block else nullcontext():
                yield work
        except (LeaseLost, ClusterError, OperationalError, InterfaceError):
            raise
        except Exception:
            log.exception("The work for %s %s failed.", type(subject).__name__, subject.pk)
            work.failed = self.has_changed = True

    def check_clock(self) -> None:
        """Restart all waits if the portal's clock has jumped."""
        if clocks.has_jumped(self.clock_origin):
            with self.write():
                clocks.restart_waits(self.account)
            self.clock_origin, self.started_at = clocks.origin(), timezone.now()
            self.read_at = self.next_at = self.polled_at = None
            self.has_changed = True

    @contextmanager
    def noting_changes(self) -> Iterator[None]:
        """Set `has_changed` when a row is written, so that no step has to remember to."""

        def note(execute: Callable[..., Any], sql: str, *rest: Any) -> Any:
            result = execute(sql, *rest)
            if (found := _WRITE.match(sql)) and (found[2] or found[3]) not in _ROUTINE:
                self.has_changed |= bool(found[1] or rest[-1]["cursor"].rowcount)
            return result

        with connection.execute_wrapper(note):
            yield

    @contextmanager
    def bookkeeping(self) -> Iterator[None]:
        """For writes that call for no control pass, such as the time of a poll."""
        had_changed = self.has_changed
        yield
        self.has_changed = had_changed

    def connect(self) -> Transport:
        """A control pass may be long, so it reads the account again before each command."""
        return pool.connect(self.account) if self.is_control else pool.reuse(self.account)

    def run(self, script: str, **options: Any) -> shell.Result:
        return shell.run(self.connect(), script, **options)

    def schedule_next(self, seconds: float = 0) -> None:
        """Ask for a control pass at most this long after the start of this cycle."""
        self.has_changed = True
        self.schedule_tail(seconds)

    def schedule_tail(self, seconds: float = 0) -> None:
        """The same, for a cycle that need only read files."""
        at = self.started_at + timedelta(seconds=seconds)
        self.next_at = min(self.next_at or at, at)

    def experiments(self) -> QuerySet[Experiment]:
        """The account's unfinished experiments."""
        return self.account.experiments.filter(state__in=UNFINISHED).order_by("pk")

    def jobs(self) -> QuerySet[Job]:
        """The account's jobs that are not closed."""
        jobs = Job.objects.filter(experiment__account=self.account).exclude(phase=JobPhase.CLOSED)
        return jobs.defer("script").prefetch_related("experiment")

    def attempts(self) -> QuerySet[Attempt]:
        """The account's open attempts."""
        attempts = Attempt.objects.filter(job__experiment__account=self.account, is_open=True)
        attempts = attempts.select_related("run", "job").defer("job__script")
        return attempts.prefetch_related("job__experiment")


def due() -> QuerySet[Lease]:
    """Leases whose cycle is due or has died. A time far in the future means a clock set back."""
    now = timezone.now()
    future = now + CLOCK_TOLERANCE
    scheduled = Q(due_at__lte=now + EARLY) | Q(due_at__isnull=False, scheduled_at__gt=future)
    expired = Q(until__lt=now) | Q(until__gt=future + DURATION)
    return Lease.objects.filter((Q(until=None) & scheduled) | expired)


def acquire(account: Account | int) -> Cycle | None:
    """Take the lease if a cycle is due, unless another worker that is alive has the account."""
    row = lease_row.read(account if isinstance(account, int) else account.pk)
    if row is None or not (row.holder == workers.worker_name() or workers.claim_account(row.pk)):
        return None
    now = timezone.now()
    is_on_time = row.until is None and row.due_at is not None and row.due_at <= now + EARLY
    if not (is_on_time or due().filter(pk=row.pk).exists()):
        return None
    if not lease_row.take(row, workers.worker_name(), now + DURATION):
        return None  # whoever has changed it since it was read sends a wake-up, or else beat does
    cycle = Cycle(row)
    # The monotonic clock restarts at a reboot and misses some jumps, so check stored times too.
    if max(row.scheduled_at or now, row.polled_at or now) > now + DURATION:
        cycle.clock_origin = 0  # which `check_clock` takes for a jump
    with _held_lock:
        _held[row.pk] = cycle.epoch
    return cycle


def release(cycle: Cycle) -> bool:
    """Give up the lease, and return whether the next cycle is due at once.

    A wake-up that arrived during the cycle is kept.
    """
    with _held_lock:
        if _held.get(cycle.account.pk) == cycle.epoch:
            del _held[cycle.account.pk]
    times = cycle.next_at, cycle.started_at, cycle.clock_origin
    if lease_row.give_back(cycle.account.pk, cycle.epoch, *times):
        return cycle.next_at is not None and cycle.next_at <= timezone.now()
    with transaction.atomic():
        if not cycle.lease.update(until=None, clock_origin=cycle.clock_origin):
            return False
        if cycle.next_at:
            later = cycle.lease.filter(due_at__gt=cycle.next_at)
            later.update(due_at=cycle.next_at, scheduled_at=cycle.started_at)
        return cycle.lease.filter(due_at__lte=timezone.now()).exists()


def renew_all() -> None:
    with _held_lock:
        held = dict(_held)
    for account_id, epoch in held.items():
        running = Lease.objects.filter(account_id=account_id, epoch=epoch, until__isnull=False)
        running.update(until=timezone.now() + DURATION)


def release_stale() -> None:
    """End the leases that an earlier worker of this name held, so that nothing waits for them."""
    stale = Lease.objects.filter(holder=workers.worker_name(), until__isnull=False)
    stale.update(epoch=F("epoch") + 1, until=None, due_at=timezone.now())

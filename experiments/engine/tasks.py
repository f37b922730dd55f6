"""The Celery tasks, which only wake the engine, and the worker's heartbeat."""

import logging
import threading
import time
from collections import defaultdict
from contextlib import suppress
from typing import Any

from celery import shared_task, signals
from django.conf import settings
from django.db import OperationalError, close_old_connections, connection
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.signals import connection_created

from clusters.connections import balancing, pool, workers
from clusters.models import Account, Lease, Worker
from clusters.worker import requests
from experiments.engine import cycle, lease, memory
from experiments.engine.account_queue import AccountQueue
from experiments.engine.attached import requests as _attach_handlers  # noqa: F401

HEARTBEAT_SECONDS = 5
MESSAGES = (
    4  # to one worker in a tick. Each sets a thread to work, and costs more than a quiet cycle
)
RESEND_SECONDS = 5  # before a wake-up is repeated; it is more often queued than lost

log = logging.getLogger(__name__)
_stopping = threading.Event()
_queue = AccountQueue()
_woken_at: dict[tuple[int, int], float] = {}  # by account and its lease's epoch


@shared_task(name="tick")
def tick() -> None:
    """Wake each account that is due. Beat calls this once a second."""
    global _woken_at
    close_old_connections()
    now = time.monotonic()
    _woken_at = woken = {
        key: at for key, at in _woken_at.copy().items() if at > now - RESEND_SECONDS
    }
    due = lease.due().order_by("-needs_control", "due_at")
    alive = set(Worker.objects.alive().values_list("name", flat=True))
    batches = defaultdict(list)
    for pk, epoch, holder, is_urgent in due.values_list("pk", "epoch", "holder", "needs_control"):
        if (pk, epoch) not in woken:
            woken[pk, epoch] = now
            batches[holder if holder in alive else workers.SHARED_QUEUE, is_urgent].append(pk)
    for (queue, is_urgent), ids in batches.items():
        for start in range(min(len(ids), MESSAGES)):
            first, *more = ids[start::MESSAGES]
            workers.send(workers.SYNC_TASK, first, is_urgent, *more, queue=queue)
    requests.resend_lost()


@shared_task(name=workers.SYNC_TASK)
def sync(account_id: int, is_urgent: bool = False, *more_ids: int) -> None:
    """Queue the accounts, then run queued accounts' cycles until none may have this thread."""
    for pk in (account_id, *more_ids):
        _enqueue(pk, is_urgent=is_urgent)
    while not _stopping.is_set() and (next_id := _queue.take()):
        try:
            is_due_again = _sync_account(next_id)
        finally:
            _queue.finish(next_id)
        if is_due_again and settings.CELERY_WORKER_CONCURRENCY > 1:
            _enqueue(next_id)
        elif is_due_again:  # the only thread must return to the broker, or others would starve
            workers.send(workers.SYNC_TASK, next_id)


def _enqueue(account_id: int, *, is_urgent: bool = False) -> None:
    if known := memory.peek(account_id):
        _queue.add(account_id, known.account.cluster_id, failing=known.is_failing, urgent=is_urgent)
    elif is_urgent or not _queue.is_waiting(account_id):
        close_old_connections()
        rows = Account.with_uploads.filter(pk=account_id)
        for cluster_id, failures in rows.values_list("cluster", "lease__failures"):
            _queue.add(account_id, cluster_id, failing=bool(failures), urgent=is_urgent)


def _sync_account(account_id: int) -> bool:
    """A quiet cycle's first statement is as good a check of the connection as any."""
    close_old_connections()
    known = memory.peek(account_id)
    if known and known.control_at:
        connection.health_check_done = True  # type: ignore[attr-defined]
        with suppress(OperationalError):
            return cycle.sync(account_id)
        close_old_connections()
    return cycle.sync(account_id)


def limit_idle_transactions(connection: BaseDatabaseWrapper, **kwargs: Any) -> None:
    """Have PostgreSQL end a stalled worker's transaction, which would keep a lease locked."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            milliseconds = int(lease.DURATION.total_seconds() * 1000)
            cursor.execute(f"SET idle_in_transaction_session_timeout = {milliseconds}")


def _record_heartbeat() -> None:
    Worker.objects.record_heartbeat(workers.worker_name())


def _heartbeat_loop() -> None:
    while not _stopping.is_set():
        try:
            close_old_connections()
            _record_heartbeat()
            lease.renew_all()
            requests.fail_abandoned()
            balancing.hand_over_surplus()
            pool.close_stale()
            held = Lease.objects.filter(holder=workers.worker_name())
            memory.forget_all_but(set(held.values_list("pk", flat=True)))
        except Exception as error:
            log.warning("The heartbeat failed: %s", error)
        _stopping.wait(HEARTBEAT_SECONDS)


@signals.celeryd_after_setup.connect
def listen_on_own_queue(instance: Any, **kwargs: Any) -> None:
    instance.app.amqp.queues.select_add(workers.SHARED_QUEUE)
    instance.app.amqp.queues.select_add(workers.worker_name())
    connection_created.connect(limit_idle_transactions)
    lease.release_stale()
    Worker.objects.filter(name=workers.worker_name()).delete()  # a restart is no gap in a heartbeat


@signals.worker_ready.connect
def start_heartbeat(**kwargs: Any) -> None:
    threading.Thread(target=_heartbeat_loop, name="heartbeat", daemon=True).start()


@signals.worker_shutting_down.connect
def stop_taking_work(**kwargs: Any) -> None:
    _stopping.set()


@signals.worker_shutdown.connect
def unregister_worker(**kwargs: Any) -> None:
    pool.close_all()
    Worker.objects.filter(name=workers.worker_name()).delete()

"""The Celery tasks, which only wake the engine, and the worker's heartbeat."""

import logging
import threading
import time
from typing import Any

from celery import shared_task, signals
from django.conf import settings
from django.db import close_old_connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.signals import connection_created
from django.utils import timezone

from clusters.connections import pool, workers
from clusters.models import Account, Worker
from clusters.worker import requests
from experiments.engine import cycle, lease
from experiments.engine.account_queue import AccountQueue

HEARTBEAT_SECONDS = 5
RESEND_SECONDS = 5  # a wake-up that has had no effect is more often in line than lost

log = logging.getLogger(__name__)
_stopping = threading.Event()
_turns = AccountQueue()
_woken: dict[tuple[int, int], float] = {}  # when, by account and the epoch that its lease had


@shared_task(name="tick")
def tick() -> None:
    global _woken
    close_old_connections()
    now = time.monotonic()
    _woken = woken = {key: at for key, at in _woken.copy().items() if at > now - RESEND_SECONDS}
    for key in lease.due().order_by("due_at").values_list("account_id", "epoch"):
        if key not in woken:
            woken[key] = now
            workers.send(workers.SYNC_TASK, key[0])
    requests.resend_lost()


@shared_task(name=workers.SYNC_TASK)
def sync(account_id: int) -> None:
    """Put the account in line, and serve the line for as long as this thread may."""
    _line_up(account_id)
    while not _stopping.is_set() and (turn := _turns.take()):
        try:
            again = _serve(turn)
        finally:
            _turns.finish(turn)
        if again and settings.CELERY_WORKER_CONCURRENCY > 1:
            _line_up(turn)
        elif again:  # the only thread must go back to the broker, or nobody else gets in line
            workers.send(workers.SYNC_TASK, turn)


def _line_up(account_id: int) -> None:
    if not _turns.is_waiting(account_id):
        close_old_connections()
        rows = Account.objects.filter(pk=account_id).values_list("cluster", "lease__failures")
        for cluster_id, failures in rows:
            _turns.add(account_id, cluster_id, failing=bool(failures))


def _serve(account_id: int) -> bool:
    close_old_connections()
    account = Account.objects.select_related("cluster", "user").filter(pk=account_id).first()
    return account is not None and workers.claim_account(account_id) and cycle.sync(account)


def limit_idle_transactions(connection: BaseDatabaseWrapper, **kwargs: Any) -> None:
    """A worker that freezes in a transaction would keep a lease locked against all others."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            milliseconds = int(lease.DURATION.total_seconds() * 1000)
            cursor.execute(f"SET idle_in_transaction_session_timeout = {milliseconds}")


def _beat() -> None:
    name, now = workers.worker_name(), timezone.now()
    if not Worker.objects.filter(name=name).update(seen_at=now):
        Worker.objects.create(name=name, seen_at=now)


def _keep_beating() -> None:
    while not _stopping.is_set():
        try:
            close_old_connections()
            _beat()
            lease.renew_all()
            pool.close_stale()
        except Exception as error:
            log.warning("The heartbeat failed: %s", error)
        _stopping.wait(HEARTBEAT_SECONDS)


@signals.celeryd_after_setup.connect
def listen_on_own_queue(instance: Any, **kwargs: Any) -> None:
    instance.app.amqp.queues.select_add(workers.SHARED_QUEUE)
    instance.app.amqp.queues.select_add(workers.worker_name())
    connection_created.connect(limit_idle_transactions)
    lease.release_stale()


@signals.worker_ready.connect
def start_heartbeat(**kwargs: Any) -> None:
    threading.Thread(target=_keep_beating, name="heartbeat", daemon=True).start()


@signals.worker_shutting_down.connect
def stop_taking_work(**kwargs: Any) -> None:
    _stopping.set()


@signals.worker_shutdown.connect
def unregister_worker(**kwargs: Any) -> None:
    pool.close_all()
    Worker.objects.filter(name=workers.worker_name()).delete()

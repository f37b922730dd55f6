"""The Celery tasks, which only wake the engine, and the worker's heartbeat."""

import logging
import sys
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from celery import shared_task, signals
from django.conf import settings
from django.db import close_old_connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.signals import connection_created
from django.utils import timezone

from clusters import connections, requests, workers
from clusters.models import Account, Lease, Worker
from experiments.engine import cycle, lease

HEARTBEAT_SECONDS = 5

log = logging.getLogger(__name__)
_stopping = threading.Event()
_busy: Counter[int | None] = Counter()  # by cluster, and under None for failing accounts
_busy_lock = threading.Lock()


@shared_task(name="tick")
def tick() -> None:
    close_old_connections()
    for account_id in lease.due().values_list("account_id", flat=True):
        workers.send(workers.SYNC_TASK, account_id)
    requests.resend_lost()


@shared_task(name=workers.SYNC_TASK)
def sync(account_id: int) -> None:
    close_old_connections()
    account = Account.objects.select_related("cluster", "user").filter(pk=account_id).first()
    if account is None or _stopping.is_set() or not workers.hold(account_id):
        return
    with _thread_for(account) as granted:  # or it stays due, and the next tick sends it again
        again = granted and cycle.sync(account)
    if again:
        workers.send(workers.SYNC_TASK, account_id)


@contextmanager
def _thread_for(account: Account) -> Iterator[bool]:
    """One cluster gets at most half of the threads, and so do all failing accounts together."""
    shares: list[int | None] = [account.cluster_id]
    if Lease.objects.filter(account=account, failures__gt=0).exists():
        shares.append(None)
    with _busy_lock:
        half = max(settings.CELERY_WORKER_CONCURRENCY // 2, 1)
        taken = shares if all(_busy[share] < half for share in shares) else []
        _busy.update(taken)
    try:
        yield bool(taken)
    finally:
        with _busy_lock:
            _busy.subtract(taken)


def limit_idle_transactions(connection: BaseDatabaseWrapper, **kwargs: Any) -> None:
    """A worker that freezes in a transaction would keep a lease locked against all others."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            milliseconds = int(lease.DURATION.total_seconds() * 1000)
            cursor.execute(f"SET idle_in_transaction_session_timeout = {milliseconds}")


def _beat() -> None:
    Worker.objects.update_or_create(name=workers.own_name(), defaults={"seen_at": timezone.now()})


def _keep_beating() -> None:
    while not _stopping.is_set():
        try:
            close_old_connections()
            _beat()
            lease.renew_all()
            connections.tidy()
        except Exception as error:
            log.warning("The heartbeat failed: %s", error)
        _stopping.wait(HEARTBEAT_SECONDS)


@signals.celeryd_after_setup.connect
def listen_on_own_queue(instance: Any, **kwargs: Any) -> None:
    instance.app.amqp.queues.select_add(workers.SHARED_QUEUE)
    instance.app.amqp.queues.select_add(workers.own_name())
    connection_created.connect(limit_idle_transactions)
    sys.setswitchinterval(0.0005)  # or a thread that parses a flood costs others 5 ms a query
    lease.take_back()


@signals.worker_ready.connect
def start_heartbeat(**kwargs: Any) -> None:
    threading.Thread(target=_keep_beating, name="heartbeat", daemon=True).start()


@signals.worker_shutting_down.connect
def take_no_more(**kwargs: Any) -> None:
    _stopping.set()


@signals.worker_shutdown.connect
def sign_off(**kwargs: Any) -> None:
    connections.close_all()
    Worker.objects.filter(name=workers.own_name()).delete()

"""The Celery tasks, which only wake the engine, and the worker's heartbeat."""

import logging
import threading
from collections import defaultdict
from typing import Any

from celery import shared_task, signals
from django.conf import settings
from django.db import close_old_connections
from django.utils import timezone

from clusters import connections, requests, workers
from clusters.models import Account, Worker
from experiments.engine import cycle, lease

HEARTBEAT_SECONDS = 5

log = logging.getLogger(__name__)
_stopping = threading.Event()
# One cluster gets at most half of the threads, so a dead one starves nobody.
_shares: defaultdict[int, threading.Semaphore] = defaultdict(
    lambda: threading.Semaphore(max(settings.CELERY_WORKER_CONCURRENCY // 2, 1))
)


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
    share = _shares[account.cluster_id]
    if not share.acquire(blocking=False):
        return  # it stays due, so the next tick sends it again
    try:
        again = cycle.sync(account)
    finally:
        share.release()
    if again:
        workers.send(workers.SYNC_TASK, account_id)


def _beat() -> None:
    Worker.objects.update_or_create(name=workers.own_name(), defaults={"seen_at": timezone.now()})


def _keep_beating() -> None:
    while not _stopping.wait(HEARTBEAT_SECONDS):
        try:
            close_old_connections()
            _beat()
            lease.renew_all()
            connections.tidy()
        except Exception as error:
            log.warning("The heartbeat failed: %s", error)


@signals.celeryd_after_setup.connect
def listen_on_own_queue(instance: Any, **kwargs: Any) -> None:
    instance.app.amqp.queues.select_add(workers.SHARED_QUEUE)
    instance.app.amqp.queues.select_add(workers.own_name())
    lease.take_back()


@signals.worker_ready.connect
def start_heartbeat(**kwargs: Any) -> None:
    _beat()
    threading.Thread(target=_keep_beating, name="heartbeat", daemon=True).start()


@signals.worker_shutting_down.connect
def take_no_more(**kwargs: Any) -> None:
    _stopping.set()


@signals.worker_shutdown.connect
def sign_off(**kwargs: Any) -> None:
    connections.close_all()
    Worker.objects.filter(name=workers.own_name()).delete()

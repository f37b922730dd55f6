"""Sending an account's work to the worker that holds its connection."""

import logging
import re
import socket
import uuid
from functools import cache

from celery import current_app
from django.conf import settings
from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from clusters.models import Lease, Worker

SHARED_QUEUE = "shared"
SYNC_TASK = "sync"

log = logging.getLogger(__name__)
_RANDOM_PART = uuid.uuid4().hex[
    :8
]  # generated at import, as `cache` may run a function once per thread


@cache
def worker_name() -> str:
    name = settings.WORKER_NAME or f"{socket.gethostname()[:60]}-{_RANDOM_PART}"
    return "worker-" + re.sub(r"[^A-Za-z0-9-]", "-", name)


def live_holder(account_id: int) -> str | None:
    holder = Lease.objects.filter(account_id=account_id).values("holder")
    return Worker.objects.alive().filter(name__in=holder).values_list("name", flat=True).first()


def claim_account(account_id: int) -> bool:
    """Become the account's worker, unless another that is alive already is."""
    Lease.objects.get_or_create(account_id=account_id)
    alive = Worker.objects.presumed_alive(by=worker_name())
    free = Q(holder=worker_name()) | ~Q(holder__in=alive.values("name"))
    return bool(Lease.objects.filter(free, account_id=account_id).update(holder=worker_name()))


def send(task: str, account_id: int, *args: int, queue: str = "") -> None:
    """Send a task. Losing it only delays the work, since beat finds whatever is due."""
    queue = queue or live_holder(account_id) or SHARED_QUEUE
    try:
        current_app.send_task(task, args=[account_id, *args], queue=queue, expires=60, retry=False)
    except Exception as error:
        log.warning("The broker did not take a wake-up: %s", error)


def wake(account_id: int) -> None:
    """Have a control pass run when the current transaction commits, ahead of routine cycles."""
    now = timezone.now()
    fields = {"due_at": now, "scheduled_at": now, "needs_control": True}
    if not Lease.objects.filter(account_id=account_id).update(**fields):
        Lease.objects.update_or_create(account_id=account_id, defaults=fields)
    transaction.on_commit(lambda: send(SYNC_TASK, account_id, True))

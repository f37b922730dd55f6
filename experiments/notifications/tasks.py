"""The periodic task that creates notices and sends them."""

import logging
import threading

from celery import shared_task
from django.db import close_old_connections

from experiments.notifications import delivery, idle_gpus, triggers

STEPS = (
    triggers.notify_finished,
    triggers.notify_first_failures,
    triggers.notify_nans,
    triggers.notify_silences,
    idle_gpus.notify_idle_gpus,
    triggers.notify_sign_ins,
    delivery.send_due,
)

log = logging.getLogger(__name__)
_busy = threading.Lock()  # a mail server that hangs takes one thread, not all


@shared_task(name="notify")
def notify() -> None:
    if not _busy.acquire(blocking=False):
        return
    try:
        close_old_connections()
        for step in STEPS:
            try:
                step()
            except Exception:
                log.exception("The notifications' step %s failed.", step.__name__)
    finally:
        _busy.release()

"""A Celery worker, or beat, in this process."""

import atexit
import ctypes
import gc
import logging
import os
import threading
import time
import warnings
from typing import Any

from celery import signals
from django.db import Error, close_old_connections, connections

from clusters.connections import workers
from clusters.models import Worker
from portal.celery import app
from portal.server import liveness

M_ARENA_MAX = -8  # from glibc's malloc.h

log = logging.getLogger(__name__)


def run_worker(*, with_liveness: bool = False) -> None:
    _limit_malloc_arenas()
    signals.worker_ready.connect(lambda **kwargs: gc.freeze(), weak=False)
    if with_liveness:
        _reset_liveness("worker")
        threading.Thread(target=_report_liveness, name="liveness", daemon=True).start()
    log.info("Starting as %s.", workers.worker_name())
    warnings.filterwarnings("ignore", "You're running the worker")
    _prepare()
    worker = app.Worker(
        quiet=True, without_gossip=True, without_mingle=True, without_heartbeat=True
    )
    worker.start()
    raise SystemExit(worker.exitcode)


def run_beat(*, with_liveness: bool = False) -> None:
    if with_liveness:
        _reset_liveness("beat")
        signals.after_task_publish.connect(lambda **kwargs: liveness.touch("beat"), weak=False)
    signals.beat_init.connect(_send_first_tick)
    _prepare()
    app.Beat(quiet=True).run()


def _limit_malloc_arenas() -> None:
    """glibc gives each thread an arena, and each would keep the memory of its largest read."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(M_ARENA_MAX, 1)


def _send_first_tick(**kwargs: Any) -> None:
    """Beat's own first tick comes after a second, and the portal is not ready without one."""
    app.send_task("tick", expires=5)


def _reset_liveness(role: str) -> None:
    liveness.clear(role)
    atexit.register(liveness.clear, role)


def _prepare() -> None:
    signals.setup_logging.connect(_disable_celery_logging)
    os.environ["CELERY_SKIP_CHECKS"] = "1"  # Django's system checks would import every view
    connections.close_all()
    with open(os.devnull, "w") as devnull:  # Celery prints a line of its own at a stop
        os.dup2(devnull.fileno(), 1)


def _disable_celery_logging(**kwargs: Any) -> None:
    """Celery sets up no logging of its own when this signal has a receiver."""


def _report_liveness() -> None:
    while True:
        try:
            close_old_connections()
            if Worker.objects.alive().filter(name=workers.worker_name()).exists():
                liveness.touch("worker")
        except Error as error:
            log.debug("The worker's heartbeat cannot be read: %s", error)
        time.sleep(10 if liveness.is_alive("worker") else 1)

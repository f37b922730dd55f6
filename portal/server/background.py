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


def run_worker(*, with_pulse: bool = False) -> None:
    _share_one_heap()
    signals.worker_ready.connect(lambda **kwargs: gc.freeze(), weak=False)
    if with_pulse:
        _start_afresh("worker")
        threading.Thread(target=_follow_heartbeat, name="pulse", daemon=True).start()
    log.info("Starting as %s.", workers.worker_name())
    warnings.filterwarnings("ignore", "You're running the worker")
    _prepare()
    worker = app.Worker(
        quiet=True, without_gossip=True, without_mingle=True, without_heartbeat=True
    )
    worker.start()
    raise SystemExit(worker.exitcode)


def run_beat(*, with_pulse: bool = False) -> None:
    if with_pulse:
        _start_afresh("beat")
        signals.after_task_publish.connect(lambda **kwargs: liveness.touch("beat"), weak=False)
    signals.beat_init.connect(_tick_at_once)
    _prepare()
    app.Beat(quiet=True).run()


def _share_one_heap() -> None:
    """glibc gives each thread its own, and each would keep the buffers of its largest read."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(M_ARENA_MAX, 1)


def _tick_at_once(**kwargs: Any) -> None:
    """Beat's own first tick comes after a second, and the portal is not ready without one."""
    app.send_task("tick", expires=5)


def _start_afresh(role: str) -> None:
    liveness.clear(role)
    atexit.register(liveness.clear, role)


def _prepare() -> None:
    signals.setup_logging.connect(_keep_logging)
    os.environ["CELERY_SKIP_CHECKS"] = "1"  # Django's checks are of the code, and load all of it
    connections.close_all()
    with open(os.devnull, "w") as nowhere:  # Celery prints a line of its own at a stop
        os.dup2(nowhere.fileno(), 1)


def _keep_logging(**kwargs: Any) -> None:
    """That this signal has a receiver keeps Celery from setting up logs of its own."""


def _follow_heartbeat() -> None:
    while True:
        try:
            close_old_connections()
            if Worker.objects.alive().filter(name=workers.worker_name()).exists():
                liveness.touch("worker")
        except Error as error:
            log.debug("The worker's heartbeat cannot be read: %s", error)
        time.sleep(10 if liveness.is_alive("worker") else 1)

"""A Celery worker or beat in this process, or a worker in each of several forks."""

import atexit
import ctypes
import gc
import logging
import os
import signal
import threading
import time
import warnings
from functools import partial
from typing import Any

from celery import beat, signals
from django.conf import settings
from django.db import Error, close_old_connections, connections

from clusters.connections import workers
from clusters.models import Worker
from clusters.models.work import FURTHER_PROCESS
from portal.celery import app
from portal.server import liveness, supervisor

M_ARENA_MAX = -8  # from glibc's malloc.h
GC_THRESHOLD = 20_000  # objects; at the default 700, a cycle's rows live to be walked many times
FEWEST_THREADS = 8  # of a process, so that a cluster that hangs leaves some for the others

log = logging.getLogger(__name__)


def run_workers(processes: int | None) -> None:
    """A Python process uses one core, so the threads are shared out between several workers."""
    threads = settings.CELERY_WORKER_CONCURRENCY
    processes = processes or max(min(os.cpu_count() or 1, threads // FEWEST_THREADS), 1)
    _reset_liveness("worker")
    if processes == 1:
        run_worker(with_liveness=True)
    settings.CELERY_WORKER_CONCURRENCY = max(threads // processes, 1)
    name = workers.worker_name().removeprefix("worker-")
    names = [name, *(f"{name}{FURTHER_PROCESS}{n}" for n in range(2, processes + 1))]
    children = [supervisor.ChildProcess("worker", partial(_run_worker_as, it)) for it in names]
    stopping = threading.Event()
    for number in supervisor.STOP_SIGNALS:
        signal.signal(number, lambda number, frame: stopping.set())
    connections.close_all()
    try:
        for child in children:
            child.start()
        while not stopping.is_set():
            supervisor.restart_exited(children)
            time.sleep(0.25)
    finally:
        supervisor.stop(children)


def _run_worker_as(name: str) -> None:
    settings.WORKER_NAME = name
    workers.worker_name.cache_clear()
    run_worker(with_liveness=True)


def run_worker(*, with_liveness: bool = False) -> None:
    _limit_malloc_arenas()
    gc.set_threshold(GC_THRESHOLD)
    signals.worker_ready.connect(lambda **kwargs: gc.freeze(), weak=False)
    if with_liveness:
        threading.Thread(target=_report_liveness, name="liveness", daemon=True).start()
    log.info("Starting as %s.", workers.worker_name())
    warnings.filterwarnings("ignore", "You're running the worker")
    _prepare()
    worker = app.Worker(
        concurrency=settings.CELERY_WORKER_CONCURRENCY,
        quiet=True,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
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


def run_worker_and_beat() -> None:
    """Beat is a thread here, since a process of its own would take 20 MB."""

    def run() -> None:
        try:
            beat.Service(app, scheduler_cls=app.conf.beat_scheduler).start()
        finally:  # so that both are started again
            os.kill(os.getpid(), signal.SIGTERM)

    thread = threading.Thread(target=run, name="beat", daemon=True)
    signals.beat_init.connect(_send_first_tick)
    signals.worker_ready.connect(lambda **kwargs: thread.start(), weak=False)
    run_worker()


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

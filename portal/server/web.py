"""The web server: Gunicorn, forked from a process that has loaded the portal."""

import gc
import logging
import signal
from typing import Any

from django.core.wsgi import get_wsgi_application
from django.db import connections
from django.urls import get_resolver
from gunicorn.app.base import BaseApplication
from gunicorn.glogging import Logger
from gunicorn.workers import gthread


class _PropagatingLogger(Logger):  # type: ignore[misc]
    """Gunicorn's errors quote the request line, so they too go through the portal's format."""

    def setup(self, cfg: Any) -> None:
        self.loglevel = logging.WARNING
        self.error_log.setLevel(self.loglevel)
        self.error_log.propagate = True


class _GunicornApplication(BaseApplication):  # type: ignore[misc]
    def __init__(self, **options: Any) -> None:
        self.options = options
        super().__init__()

    def load_config(self) -> None:
        for name, value in self.options.items():
            self.cfg.set(name, value)

    def load(self) -> Any:
        application = get_wsgi_application()
        get_resolver().url_patterns  # noqa: B018  (imported once, before the fork)
        connections.close_all()
        gc.freeze()
        return application


def _ignore_sigint(worker: object) -> None:
    """The master passes it on, and Gunicorn's handler deadlocks if it interrupts itself."""
    signal.signal(signal.SIGINT, lambda number, frame: None)


def run(listener: int, processes: int, graceful_timeout: int) -> None:
    """`graceful_timeout` is how many seconds open requests get at a stop."""
    gthread.STOP_KEEPALIVE_LINGER = 0.2  # by default an idle connection delays a stop by 2 s
    _GunicornApplication(
        bind=f"fd://{listener}",
        workers=processes,
        worker_class="gthread",
        threads=12,
        preload_app=True,
        timeout=120,
        keepalive=75,  # longer than clients keep one idle, so that no request races with its close
        graceful_timeout=graceful_timeout,
        limit_request_line=8190,
        post_worker_init=_ignore_sigint,
        logger_class=_PropagatingLogger,
        forwarded_allow_ips="",  # portal.proxy decides which proxies to trust
        control_socket_disable=True,
    ).run()

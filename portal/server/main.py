"""Start everything, announce it, and wait for a signal."""

import gc
import json
import os
import signal
import sys
import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from http.client import HTTPConnection, HTTPException
from importlib import import_module

from django.conf import settings
from django.db import connection, connections
from django.urls import get_resolver

from clusters.models import Worker
from portal import home
from portal.home import exclusive_lock
from portal.models import Tick
from portal.monitoring import crashes, health
from portal.server import background, first_start, sockets, supervisor, web
from portal.server.supervisor import ChildProcess
from portal.users import signin


def serve(port: int, *, demo: bool, say: Callable[[str], None]) -> None:
    if connection.vendor == "sqlite":  # libraries load it if they can, and it takes 10 MB
        sys.modules.setdefault("psycopg", None)  # type: ignore[arg-type]
    stopping: list[int] = []
    how = "`qboard serve --port N` or `make run PORT=N`"
    with (
        exclusive_lock(settings.HOME),
        sockets.listen(port, sockets.LOOPBACK, how) as listener,
    ):
        for number in supervisor.STOP_SIGNALS:
            signal.signal(number, lambda number, frame: stopping.append(number))
        if home.is_on_nfs(settings.HOME):
            say(f"Warning: {settings.HOME} is on NFS, where SQLite is slow and may be unsafe.")
        port = listener.getsockname()[1]
        url = f"http://{sockets.LOOPBACK}:{port}"
        public = settings.PUBLIC_URL = settings.PUBLIC_URL or url
        settings.WORKER_NAME = "serve"
        supervisor.run_in_fork(first_start.prepare)
        admin = first_start.first_admin()
        Worker.objects.filter(name="worker-serve").delete()  # so that readiness means this start
        Tick.objects.all().delete()
        first_start.write_client_files(url, admin)
        experiment = first_start.submit_demo(admin) if demo else None
        link = signin.make_link(admin, public)
        lines = [f"qboard is ready. Sign in with this one-time link: {link}"]
        if experiment:
            page = experiment.runs.get().get_absolute_url()
            lines.append(f"The demo: {signin.absolute(page, public)}")
        lines.append("Ctrl-C stops the portal. Running jobs go on, and are picked up next time.")

        _prepare_to_fork()
        serve_pages = partial(web.run, listener.fileno(), processes=1, graceful_timeout=5)
        children = [
            ChildProcess("web", serve_pages, orphan_signal=signal.SIGTERM),
            ChildProcess("worker", background.run_worker_and_beat),
        ]
        try:
            for child in children:
                child.start()
            while not stopping:
                supervisor.restart_exited(children)
                if lines and _is_ready(port):
                    say("\n".join(lines))
                    lines = []
                time.sleep(0.05 if lines else 0.25)
        finally:
            supervisor.stop(children)


def _prepare_to_fork() -> None:
    """Load what the children need, once for all of them."""
    get_resolver().reverse_dict  # noqa: B018
    for name in settings.CELERY_IMPORTS:
        import_module(name)
    crashes.send_to_log()
    connections.close_all()
    os.environ["QBOARD_HOME"] = str(settings.HOME)  # it may have been relative
    os.chdir(settings.HOME)
    gc.freeze()  # a collection writes to each object, which would make each child copy them all
    gc.enable()


def _is_ready(port: int) -> bool:
    link = HTTPConnection(sockets.LOOPBACK, port, timeout=5)
    with closing(link), suppress(OSError, HTTPException, ValueError):
        link.request("GET", "/healthz")
        # A full disk must not keep the link from the person who can free it.
        return json.load(link.getresponse())["status"] in ("ok", health.DISK_FULL)
    return False

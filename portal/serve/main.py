"""Start everything, announce it, and wait for a signal."""

import os
import signal
import time
from collections.abc import Callable

import httpx
from django.conf import settings
from django.db import connection

from clusters.models import Worker
from portal import home, signin
from portal.serve import first_start, resources, supervisor


def serve(port: int, *, demo: bool, say: Callable[[str], None]) -> None:
    stopping: list[int] = []
    how = "`qboard serve --port N` or `make run PORT=N`"
    with (
        resources.sole_use(settings.HOME),
        resources.listen(port, resources.LOOPBACK, how) as listener,
    ):
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda number, frame: stopping.append(number))
        if home.is_on_nfs(settings.HOME):
            say(f"Warning: {settings.HOME} is on NFS, where SQLite is slow and may be unsafe.")
        url = f"http://{resources.LOOPBACK}:{listener.getsockname()[1]}"
        public = os.environ["QBOARD_PUBLIC_URL"] = settings.PUBLIC_URL or url  # for the children
        admin = first_start.prepare()
        Worker.objects.filter(name="worker-serve").delete()  # so that readiness means this one
        first_start.tell_clients(url, admin)
        experiment = first_start.submit_demo(admin) if demo else None
        link = signin.make_link(admin, public)
        lines = [f"qboard is ready. Sign in with this one-time link: {link}"]
        if experiment:
            page = experiment.runs.get().get_absolute_url()
            lines.append(f"The demo: {signin.absolute(page, public)}")
        lines.append("Ctrl-C stops the portal. Running jobs go on, and are picked up next time.")
        connection.close()

        family = supervisor.children(listener.fileno())
        try:
            for child in family:
                child.start(settings.HOME)
            while not stopping:
                supervisor.revive(family, settings.HOME)
                if lines and _is_ready(url):
                    say("\n".join(lines))
                    lines = []
                time.sleep(0.1 if lines else 0.5)
        finally:
            supervisor.stop(family)


def _is_ready(url: str) -> bool:
    try:
        return httpx.get(f"{url}/healthz", timeout=5, trust_env=False).is_success
    except httpx.HTTPError:
        return False

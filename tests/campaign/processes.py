"""The portal's processes, each started by itself as on a server."""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

WEB_PORT = 8000  # on the campaign's own loopback
WEB_URL = f"http://127.0.0.1:{WEB_PORT}"


class Process:
    def __init__(self, log, arguments, **variables):
        self.log, self.variables, self._arguments = log, variables, arguments
        self.exits = []  # by itself: when it was seen, its code, and its last words
        self._lock = threading.Lock()
        self.start()

    def start(self):
        with self.log.open("a") as log:
            self._process = subprocess.Popen(
                [sys.executable, *self._arguments],
                env=os.environ | self.variables,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    @property
    def is_alive(self):
        return self._process.poll() is None

    def restart_if_dead(self):
        """As a service manager would. One that starts while a service is down exits at once."""
        with self._lock:
            if not self.is_alive:
                self._note_exit()
                self.start()

    def kill_and_restart(self):
        with self._lock:
            if not (killed := self.kill()):
                self._note_exit()
            self.start()
        return killed

    def children(self):
        pid = self._process.pid
        with suppress(OSError):
            return [*map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())]
        return []

    def _note_exit(self):
        last_line = self.log.read_text(errors="replace").rstrip().rpartition("\n")[2]
        self.exits.append((time.time(), self._process.returncode, last_line))

    def signal(self, number):
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, number)

    def kill(self):
        """Returns whether that is what it died of."""
        if self.is_alive:
            self.signal(signal.SIGKILL)
        return self._process.wait() == -signal.SIGKILL


def start_portal(logs, haste, without):
    plain = ["-c", "from qboard.cli import main; main()"]
    changes = {"CAMPAIGN_HASTE": str(haste), "CAMPAIGN_WITHOUT": without or ""}
    return {
        "web": Process(logs / "web.log", [*plain, "web", "--port", str(WEB_PORT)]),
        "beat": Process(logs / "beat.log", [*plain, "beat"]),
    } | {
        name: Process(
            logs / f"{name}.log",
            ["-m", "tests.campaign.patched_worker", "worker", "--processes", processes],
            QBOARD_WORKER_NAME=name,
            **changes,
        )
        for name, processes in (("a", "1"), ("b", "2"))
    }

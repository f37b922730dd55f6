"""Keep the web server, the worker and beat running, and stop them together."""

import ctypes
import logging
import os
import signal
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

from portal.serve import ServeError

PR_SET_PDEATHSIG = 1
STOP_WAIT = 7.0
MOST_EXITS = 5  # of one child within a minute

log = logging.getLogger(__name__)


@dataclass
class Child:
    name: str
    arguments: list[str]
    orphan_signal: int = signal.SIGKILL  # what it gets if the supervisor itself is killed
    descriptors: tuple[int, ...] = ()
    process: subprocess.Popen[bytes] | None = None
    exits: list[float] = field(default_factory=list)

    def start(self, home: Path) -> None:
        prctl = getattr(ctypes.CDLL(None), "prctl", lambda *args: 0)
        self.process = subprocess.Popen(
            [sys.executable, *self.arguments],
            cwd=home,
            env=os.environ | {"QBOARD_HOME": str(home), "QBOARD_WORKER_NAME": "serve"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            pass_fds=self.descriptors,
            preexec_fn=lambda: prctl(PR_SET_PDEATHSIG, int(self.orphan_signal)),
        )


def children(listener: int) -> list[Child]:
    run = ["-m", "portal.serve"]
    return [
        Child("web server", [*run, "web", str(listener)], signal.SIGTERM, (listener,)),
        Child("worker", [*run, "worker"]),
        Child("beat", [*run, "beat"]),
    ]


def revive(family: list[Child], home: Path) -> None:
    for child in family:
        if child.process and (code := child.process.poll()) is not None:
            now = time.monotonic()
            child.exits = [at for at in child.exits if now - at < 60] + [now]
            if len(child.exits) > MOST_EXITS:
                raise ServeError(f"The {child.name} keeps exiting. Its messages are above.")
            log.warning("The %s exited with code %s, and is started again.", child.name, code)
            child.start(home)


def stop(family: list[Child]) -> None:
    """A worker may be killed in mid-cycle: the next start picks up where it was."""
    processes = [child.process for child in family if child.process]
    for process in processes:
        process.terminate()
    deadline = time.monotonic() + STOP_WAIT
    for process in processes:
        try:
            process.wait(max(deadline - time.monotonic(), 0))
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()

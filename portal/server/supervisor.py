"""Keep the web server and the workers running, and stop them together.

They are forked, so they share what this process has loaded. It must therefore have no thread and
no open connection to the database.
"""

import ctypes
import logging
import multiprocessing
import os
import signal
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing.process import BaseProcess

from portal.errors import ServeError

PR_SET_PDEATHSIG, PR_SET_NAME = 1, 15
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
STOP_TIMEOUT = 7.0
MAX_EXITS = 5  # of one child within a minute

log = logging.getLogger(__name__)


@dataclass
class ChildProcess:
    name: str
    work: Callable[[], None]
    orphan_signal: int = signal.SIGKILL  # what it gets if the supervisor itself is killed
    process: BaseProcess | None = None
    exits: list[float] = field(default_factory=list)

    def start(self) -> None:
        process = multiprocessing.get_context("fork").Process(target=self._run, args=[os.getpid()])
        # A signal that came before the child had dropped our handlers would be lost on it.
        signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        try:
            process.start()
            self.process = process
        finally:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)

    def _run(self, supervisor: int) -> None:
        prctl = getattr(ctypes.CDLL(None), "prctl", lambda *args: 0)
        prctl(PR_SET_PDEATHSIG, int(self.orphan_signal))
        prctl(PR_SET_NAME, f"qboard {self.name}".encode())
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
        with open(os.devnull, "r+") as devnull:
            os.dup2(devnull.fileno(), 0)
            os.dup2(devnull.fileno(), 1)
        try:
            if os.getppid() == supervisor:
                self.work()
        except Exception:  # multiprocessing would print it, without masking secrets
            log.critical("The %s process has crashed.", self.name, exc_info=True)
            raise SystemExit(1) from None


def run_in_fork(work: Callable[[], object]) -> None:
    """Run `work` in a fork, so that children do not inherit its memory. Re-raises its error."""
    receiver, sender = multiprocessing.Pipe(duplex=False)

    def report() -> None:
        try:
            work()
        except Exception as error:
            error.add_note(traceback.format_exc())
            sender.send(error)

    process = multiprocessing.get_context("fork").Process(target=report)
    with sender:
        process.start()
    try:
        with receiver, suppress(EOFError):
            raise receiver.recv()
    finally:
        process.join()
    if process.exitcode:
        raise ServeError(f"A process that prepares the start ended with code {process.exitcode}.")


def restart_exited(children: list[ChildProcess]) -> None:
    for child in children:
        if child.process and (code := child.process.exitcode) is not None:
            now = time.monotonic()
            child.exits = [at for at in child.exits if now - at < 60] + [now]
            if len(child.exits) > MAX_EXITS:
                raise ServeError(f"The {child.name} process keeps exiting. Its messages are above.")
            log.warning("The %s process exited with code %s, and starts again.", child.name, code)
            child.start()


def stop(children: list[ChildProcess]) -> None:
    """A worker may be killed in mid-cycle: the next start picks up where it was."""
    processes = [child.process for child in children if child.process]
    for process in processes:
        process.terminate()
    deadline = time.monotonic() + STOP_TIMEOUT
    # `join` with a limit would also wait for the web server's own children.
    while time.monotonic() < deadline and any(process.is_alive() for process in processes):
        time.sleep(0.02)
    for process in processes:
        process.kill()
        process.join()

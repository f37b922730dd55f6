"""The portal of QBOARD_HOME as a background process, for a laptop."""

import os
import signal
import socket
import subprocess
import sys
from urllib.parse import urlsplit

from portal import home
from qboard import PortalError, logins, polling

START_TIMEOUT, STOP_TIMEOUT = 600, 60  # a start may have a database to upgrade
_READY = "qboard is ready."


def is_needed() -> bool:
    """Whether commands would go to the portal of QBOARD_HOME, and that is not running."""
    return logins.is_own_portal_meant() and home.lock_holder() is None


def start(port: int | None = None, *, demo: bool = False) -> str:
    """Returns what to tell the user, once the portal is ready."""
    directory = home.prepare()
    if home.lock_holder() is not None:
        raise PortalError(f"A portal is already running from {directory}. `qboard stop` stops it.")
    log = directory / "serve.log"
    log.touch(0o600)  # it gets a sign-in link
    argv = [sys.executable, "-P", "-c", "from qboard.cli import main; main()", "serve"]
    argv += ["--port", str(_free_port() if port is None else port), *["--demo"] * demo]
    with log.open("wb") as output:
        process = subprocess.Popen(
            argv,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            cwd=directory,
            env=os.environ | {"QBOARD_HOME": str(directory)},
            start_new_session=True,
        )
    for _ in polling.ticks(START_TIMEOUT):
        has_exited, said = process.poll() is not None, log.read_text(errors="replace")
        if _READY in said:
            lines = [it for it in said.splitlines() if not it.startswith("Ctrl-C")]
            return "\n".join([*lines, "It runs in the background until `qboard stop`."])
        if has_exited:
            raise PortalError(f"The portal did not start. {said[-2000:].strip()}")
    raise PortalError(f"The portal is still starting. Its messages are in {log}.")


def stop() -> bool:
    """Returns whether one was running."""
    if (pid := home.lock_holder()) is None:
        return False
    if not pid:
        raise PortalError("The portal did not record its process. Stop it with Ctrl-C.")
    os.kill(pid, signal.SIGTERM)
    if not any(home.lock_holder() is None for _ in polling.ticks(STOP_TIMEOUT)):
        raise PortalError(f"The portal, process {pid}, has not stopped in {STOP_TIMEOUT} s.")
    return True


def _free_port() -> int:
    """The one that it had before, so that links stay valid. 0 leaves the choice to the system."""
    port = urlsplit(logins.own_url()).port or home.USUAL_PORT
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return 0
    return port

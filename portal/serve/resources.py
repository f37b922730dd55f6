"""What a portal must have to itself: its home and its port."""

import errno
import fcntl
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from portal.serve import ServeError

LOOPBACK = "127.0.0.1"


@contextmanager
def sole_use(home: Path) -> Iterator[None]:
    with (home / "serve.lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            url = home / "url"
            where = f" at {url.read_text().strip()}" if url.exists() else ""
            raise ServeError(
                f"A portal is already running from {home}{where}, so its files and its port are "
                "in use. Stop it first, or set QBOARD_HOME to another directory."
            ) from None
        yield


def listen(port: int, host: str, how_to_choose: str) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=512)
    except OSError as error:
        why = "is already in use" if error.errno == errno.EADDRINUSE else f"is refused ({error})"
        raise ServeError(f"Port {port} {why}. Choose another with {how_to_choose}.") from None

"""QBOARD_HOME: where a portal keeps its state. This module does not load Django."""

import base64
import contextlib
import fcntl
import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from portal.errors import ServeError

USUAL_PORT = 8000


def location() -> Path:
    return Path(os.environ.get("QBOARD_HOME") or "~/.qboard").expanduser().absolute()


def prepare() -> Path:
    home = location()
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    return home


def secret(name: str) -> str:
    """Read a key file, creating it atomically so that concurrent processes get one key."""
    path = prepare() / name
    if not path.exists():
        with tempfile.NamedTemporaryFile("wb", dir=path.parent) as temporary:
            temporary.write(base64.urlsafe_b64encode(secrets.token_bytes(32)))
            temporary.flush()
            os.fsync(temporary.fileno())
            with contextlib.suppress(FileExistsError):
                os.link(temporary.name, path)
    return path.read_text().strip()


def is_on_nfs(path: Path, mounts: Path = Path("/proc/mounts")) -> bool:
    try:
        rows = [line.split() for line in mounts.read_text(errors="replace").splitlines()]
    except OSError:
        return False
    kinds = {Path(row[1].replace("\\040", " ")): row[2] for row in rows}
    path = path.resolve()
    kind = next((kinds[parent] for parent in (path, *path.parents) if parent in kinds), "")
    return kind.startswith("nfs")


@contextmanager
def exclusive_lock(home: Path) -> Iterator[None]:
    with (home / "serve.lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            url = home / "url"
            where = f" at {url.read_text().strip()}" if url.exists() else ""
            raise ServeError(
                f"A portal is already running from {home}{where}, so its files and its port are "
                "in use. Stop it with `qboard stop`, or set QBOARD_HOME to another directory."
            ) from None
        lock.truncate(0)
        print(os.getpid(), file=lock, flush=True)
        yield


def lock_holder() -> int | None:
    """The process that has the lock: None if none has, and 0 if it has not said which it is."""
    with contextlib.suppress(FileNotFoundError), (location() / "serve.lock").open() as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return int(lock.read() or 0)
    return None

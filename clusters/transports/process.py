"""Runs child processes: writes their input, reads their output and enforces a timeout."""

import array
import fcntl
import os
import selectors
import signal
import subprocess
import sys
import termios
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from clusters.errors import CommandInterrupted, Unreachable
from clusters.transports.base import Output
from clusters.transports.limits import READ_SIZE, Capture

PRIVATE_PREFIXES = ("QBOARD_", "DJANGO_", "CELERY_", "PG")
PRIVATE_NAMES = ("DATABASE_URL", "REDIS_URL", "C_FORCE_ROOT")


def environment() -> dict[str, str]:
    """The portal's environment without its secrets and settings, with its Python first on PATH."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(PRIVATE_PREFIXES) and name not in PRIVATE_NAMES
    }
    path = os.pathsep.join([str(Path(sys.executable).parent), kept.get("PATH") or os.defpath])
    return kept | {"PATH": path}


class Children:
    """Runs programs, from any thread, until it is closed. Closing ends those still running."""

    def __init__(self, variables: Mapping[str, str] | None = None) -> None:
        self.closed = False
        self._variables = dict(variables or {})
        self._running: set[subprocess.Popen[bytes]] = set()
        self._lock = threading.Lock()

    def run(self, argv: Sequence[str], stdin: Iterable[bytes], capture: Capture) -> Output:
        with self._start(argv) as child:
            try:
                _exchange(child, stdin, capture)
            except BaseException:
                # Kill it before closing its input, or it would treat partial input as complete.
                _kill(child)
                raise
            finally:
                with self._lock:
                    self._running.discard(child)
        if self.closed and child.returncode < 0:
            raise CommandInterrupted("The connection was closed while a command was running.")
        return capture.output(child.returncode)

    def close(self) -> None:
        with self._lock:
            self.closed = True
            for child in self._running:
                _kill(child)

    def _start(self, argv: Sequence[str]) -> subprocess.Popen[bytes]:
        home = os.path.expanduser("~")
        with self._lock:
            if self.closed:
                raise Unreachable("The connection is closed.")
            try:
                child = subprocess.Popen(
                    argv,
                    bufsize=0,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE,
                    cwd=home if os.path.isdir(home) else "/",  # service accounts may have none
                    env=environment() | self._variables,
                    start_new_session=True,
                )
            except OSError as error:
                raise Unreachable(
                    f"The portal's machine could not start {argv[0]}: {error.strerror}."
                ) from error
            self._running.add(child)
        return child


def _kill(child: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(child.pid, signal.SIGKILL)


def _exchange(child: subprocess.Popen[bytes], stdin: Iterable[bytes], capture: Capture) -> None:
    """Move bytes both ways until the child exits. What it left running may keep the pipes open."""
    assert child.stdin
    assert child.stdout
    assert child.stderr
    feed = child.stdin.fileno()
    streams = {child.stdout.fileno(): capture.stdout, child.stderr.fileno(): capture.stderr}
    os.set_blocking(feed, False)
    writes = _writes(feed, stdin)
    with _exit_signal(child) as exited, selectors.DefaultSelector() as selector:
        selector.register(feed, selectors.EVENT_WRITE)
        for source in (exited, *streams):
            selector.register(source, selectors.EVENT_READ)
        while exited not in (ready := [key.fd for key, _ in selector.select(capture.time_left())]):
            for pipe in ready:
                if pipe == feed:
                    if not next(writes, False):
                        selector.unregister(feed)
                        child.stdin.close()
                elif data := os.read(pipe, READ_SIZE):
                    capture.add(streams[pipe], data)
                else:
                    selector.unregister(pipe)
    for pipe, stream in streams.items():
        capture.add(stream, _unread(pipe))


def _writes(pipe: int, chunks: Iterable[bytes]) -> Iterator[bool]:
    """Each step writes what the pipe takes at once. Ends with the input, or when nobody reads."""
    for chunk in chunks:
        rest = memoryview(chunk)
        while rest:
            try:
                rest = rest[os.write(pipe, rest) :]
            except BlockingIOError:
                pass
            except BrokenPipeError:
                return
            yield True


def _unread(pipe: int) -> bytes:
    """What the pipe holds now, however much a detached process goes on to write."""
    size = array.array("i", [0])
    fcntl.ioctl(pipe, termios.FIONREAD, size)
    return os.read(pipe, size[0]) if size[0] else b""


@contextmanager
def _exit_signal(child: subprocess.Popen[bytes]) -> Iterator[int]:
    """A descriptor that becomes readable when the child exits. Only Linux has pidfd_open."""
    read_end, write_end = os.pipe()

    def wait() -> None:
        child.wait()
        os.close(write_end)

    threading.Thread(target=wait, daemon=True).start()
    try:
        yield read_end
    finally:
        os.close(read_end)

"""The time and size limits of all transports, and a buffer that enforces them on output."""

import time

from clusters.errors import CommandInterrupted
from clusters.transports.base import Output

CONNECT_TIMEOUT = 30.0
APPROVAL_TIMEOUT = 120.0  # after an answer, a server may wait for a tap on the user's phone
KEEPALIVE = 30.0  # a server that is silent for three of these counts as gone
SESSION_PAUSE = 0.1  # sshd allows a connection MaxSessions commands, and frees their slots late
READ_SIZE = 2**16


def remote_bash(login: bool) -> str:
    """The only text that the user's login shell parses. That shell may be csh or fish.

    `shell.run` reads the profile itself.
    """
    return "bash --noprofile -l -s" if login else "bash -s"


def no_free_session_error() -> CommandInterrupted:
    return CommandInterrupted(
        "The cluster would not start another command on this connection in time. "
        "Its sshd limits them (MaxSessions)."
    )


class Capture:
    def __init__(self, timeout: float, cap: int) -> None:
        self.stdout = bytearray()
        self.stderr = bytearray()
        self._timeout = timeout
        self._deadline = time.monotonic() + timeout
        self._cap = cap

    @property
    def size(self) -> int:
        return len(self.stdout) + len(self.stderr)

    def time_left(self) -> float:
        """Seconds until the deadline. Raises once it has passed."""
        left = self._deadline - time.monotonic()
        if left <= 0:
            raise CommandInterrupted(
                f"A command on the cluster did not finish within {self._timeout:g} seconds."
            )
        return left

    def add(self, stream: bytearray, data: bytes) -> None:
        if self.size + len(data) > self._cap:
            raise CommandInterrupted(
                f"A command on the cluster printed more than the limit of {self._cap:,} bytes."
            )
        stream += data

    def output(self, exit_code: int) -> Output:
        return Output(exit_code, bytes(self.stdout), bytes(self.stderr))

"""The deadline and the byte cap of one command, and the output gathered under them."""

import time

from clusters.errors import CommandInterrupted
from clusters.transports.base import Output


class Capture:
    def __init__(self, timeout: float, cap: int) -> None:
        self.stdout = bytearray()
        self.stderr = bytearray()
        self._timeout = timeout
        self._deadline = time.monotonic() + timeout
        self._cap = cap

    def time_left(self) -> float:
        """Seconds until the deadline. Raises once it has passed."""
        left = self._deadline - time.monotonic()
        if left <= 0:
            raise CommandInterrupted(
                f"A command on the cluster did not finish within {self._timeout:g} seconds."
            )
        return left

    def add(self, stream: bytearray, data: bytes) -> None:
        if len(self.stdout) + len(self.stderr) + len(data) > self._cap:
            raise CommandInterrupted(
                f"A command on the cluster printed more than the limit of {self._cap:,} bytes."
            )
        stream += data

    def output(self, exit_code: int) -> Output:
        return Output(exit_code, bytes(self.stdout), bytes(self.stderr))

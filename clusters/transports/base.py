"""What every way of reaching a cluster provides."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True)
class Output:
    exit_code: int
    stdout: bytes
    stderr: bytes


class Transport(Protocol):
    """One persistent connection. Several threads may use it at once."""

    def bash(self, stdin: Iterable[bytes], *, login: bool, timeout: float, cap: int) -> Output:
        """Start a bash that reads its script from `stdin`, and return all that it printed.

        With `login`, the shell has the PATH and modules of the user's terminal. Raises
        `CommandInterrupted` after `timeout` seconds or `cap` bytes of output.
        """

    def is_alive(self) -> bool: ...

    def close(self) -> None: ...

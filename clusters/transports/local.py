"""The portal's own machine, as the portal's own Unix user."""

from collections.abc import Iterable

from clusters.transports.base import Output
from clusters.transports.limits import Capture
from clusters.transports.process import Children


class LocalTransport:
    def __init__(self) -> None:
        self._children = Children()

    def bash(self, stdin: Iterable[bytes], *, login: bool, timeout: float, cap: int) -> Output:
        # Never a login shell: /etc/profile would reset PATH and so hide the portal's Python.
        return self._children.run(["bash", "-s"], stdin, Capture(timeout, cap))

    def is_alive(self) -> bool:
        return not self._children.closed

    def close(self) -> None:
        self._children.close()

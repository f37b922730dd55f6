"""A persistent SSH connection, as a user's own account, to a server whose host key is pinned."""

import threading
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from typing import Self

from clusters.errors import Unreachable
from clusters.transports.base import Output
from clusters.transports.limits import CONNECT_TIMEOUT, KEEPALIVE, Capture, remote_bash
from clusters.transports.ssh_command import Command
from clusters.transports.ssh_link import (
    KEY_FAMILIES,
    Hop,
    Link,
    NoCommonAlgorithm,
    handshake,
    open_verified,
    pinned_keys,
)
from clusters.transports.ssh_login import (
    Ask,
    Challenge,
    Credentials,
    Login,
    Prompt,
    load_client_key,
)

__all__ = ["Ask", "Challenge", "Credentials", "Hop", "Prompt", "SshTransport", "scan_host_keys"]


class SshTransport:
    def __init__(self, links: Sequence[Link], keepalive: float) -> None:
        self._links = links  # the jump host's first, the target's last
        self._closed = threading.Event()
        threading.Thread(target=self._keep_alive, args=(keepalive,), daemon=True).start()

    @classmethod
    def connect(
        cls,
        target: Hop,
        credentials: Credentials,
        *,
        jump: Hop | None = None,
        ask: Ask | None = None,
        timeout: float = CONNECT_TIMEOUT,
        keepalive: float = KEEPALIVE,
    ) -> Self:
        """Log in. `timeout` bounds each wait for a server, not the time that `ask` takes.

        `ask` is called in this thread; whatever it raises abandons the login and is passed on.
        """
        pinned_keys(target)  # before anybody spends a one-time code on the jump host
        links: list[Link] = []
        with ExitStack() as on_failure:
            for hop in (jump, target) if jump else (target,):
                links.append(_log_in(hop, links[0] if links else None, credentials, ask, timeout))
                on_failure.callback(links[-1].close)
            on_failure.pop_all()
        return cls(links, keepalive)

    def bash(self, stdin: Iterable[bytes], *, login: bool, timeout: float, cap: int) -> Output:
        if not self.is_alive():
            raise Unreachable("The connection to the cluster is closed.")
        return Command(self._links[-1], remote_bash(login), Capture(timeout, cap)).run(stdin)

    def is_alive(self) -> bool:
        return all(link.is_active() for link in self._links)

    def close(self) -> None:
        self._closed.set()
        # The jump host's first: closing the link inside it writes to it, which could block.
        for link in self._links:
            with suppress(EOFError):
                link.close()

    def _keep_alive(self, interval: float) -> None:
        """Close once the server stops answering. paramiko's own keepalives expect no answer."""
        while not self._closed.wait(interval) and self.is_alive():
            close_timer = threading.Timer(3 * interval, self.close)
            close_timer.daemon = True
            close_timer.start()
            with suppress(Exception):  # the connection broke, which the loop's test sees
                self._links[-1].global_request("keepalive@openssh.com")
            close_timer.cancel()
        self.close()


def scan_host_keys(
    host: str,
    port: int,
    *,
    jump: Hop | None = None,
    credentials: Credentials | None = None,
    ask: Ask | None = None,
    timeout: float = CONNECT_TIMEOUT,
) -> list[str]:
    """The server's unverified keys, for a person to check. Only a jump host is logged in to."""
    through = _log_in(jump, None, credentials or Credentials(""), ask, timeout) if jump else None
    found, mismatches = [], []
    try:
        for family in KEY_FAMILIES:
            try:
                link, key = handshake(Hop(host, port, "", ()), through, family, timeout)
            except NoCommonAlgorithm as error:
                mismatches.append(error)
            else:
                link.close()
                found.append(key)
    finally:
        if through:
            through.close()
    if not found:
        raise mismatches[0]
    return found


def _log_in(
    hop: Hop, through: Link | None, credentials: Credentials, ask: Ask | None, timeout: float
) -> Link:
    identity = load_client_key(credentials)
    link = open_verified(hop, through, timeout)
    try:
        Login(link, hop, identity, ask, timeout).run()
    except BaseException:
        link.close()
        raise
    return link

"""An encrypted link to one SSH server, up to the point where its identity is known."""

import logging
import socket
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import paramiko
from paramiko.auth_handler import AuthOnlyHandler
from paramiko.ssh_exception import IncompatiblePeer

from clusters.errors import HostKeyRejected, Unreachable
from clusters.transports.keys import fingerprint, parse_host_keys

# Every failure reaches the caller as an error of ours; paramiko would log a traceback as well.
logging.getLogger("paramiko").setLevel(logging.CRITICAL)

# A server has at most one key of a family, and shows one key in each handshake.
KEY_FAMILIES = (
    ("ssh-ed25519",),
    ("ecdsa-sha2-nistp256", "ecdsa-sha2-nistp384", "ecdsa-sha2-nistp521"),
    ("rsa-sha2-512", "rsa-sha2-256"),
)
KEY_ALGORITHMS = tuple(name for family in KEY_FAMILIES for name in family)


@dataclass(frozen=True)
class Hop:
    host: str
    port: int
    username: str
    host_keys: tuple[str, ...]

    def __str__(self) -> str:
        return self.host if self.port == 22 else f"{self.host} (port {self.port})"


class NoCommonAlgorithm(Unreachable):
    """The two sides share no algorithm."""


class _AuthHandler(AuthOnlyHandler):
    def send_auth_request(
        self,
        username: str,
        method: str,
        finish_message: Callable[[paramiko.Message], None] | None = None,
    ) -> list[str]:
        """In paramiko 5.1 this fails on the method `none`, and can miss a fast answer."""
        self.auth_method, self.username = method, username
        self.auth_event = answered = threading.Event()
        request = paramiko.Message()
        request.add_byte(paramiko.common.cMSG_USERAUTH_REQUEST)
        for text in (username, "ssh-connection", method):
            request.add_string(text)
        if finish_message:
            finish_message(request)
        self.transport._send_message(request)  # type: ignore[attr-defined]
        return self.wait_for_response(answered)


class Link(paramiko.ServiceRequestingTransport):
    """It asks for the login service only once. Servers written in Go hang up at a second time."""

    farewell = ""  # why the server hung up, which paramiko only logs

    def get_auth_handler(self) -> AuthOnlyHandler:
        return _AuthHandler(self)

    def run(self) -> None:
        self.auth_handler = self.get_auth_handler()  # a banner may come before the first request
        try:
            super().run()
        finally:
            self._service_userauth_accepted = True  # or a login would wait for that for ever

    def _parse_disconnect(self, message: paramiko.Message) -> None:
        message.get_int()
        self.farewell = message.get_binary().decode(errors="replace")

    @property
    def presented_key(self) -> str:
        key = self.get_remote_server_key()
        return f"{key.get_name()} {key.get_base64()}"


def pinned_keys(hop: Hop) -> list[str]:
    try:
        pinned = parse_host_keys("\n".join(hop.host_keys))
    except ValueError as error:
        raise HostKeyRejected(f"The host keys pinned for {hop} are unusable. {error}") from None
    if not pinned:
        raise HostKeyRejected(
            f"No host key is pinned for {hop}. An administrator must confirm its fingerprint first."
        )
    return pinned


def open_verified(hop: Hop, through: Link | None, timeout: float) -> Link:
    """A link to a server that has proved to hold one of the pinned keys."""
    pinned = pinned_keys(hop)
    types = {line.split()[0] for line in pinned}
    if "ssh-rsa" in types:
        types.update(KEY_FAMILIES[-1])
    # The other types stay on offer, last, so that a rejection can show what the server has now.
    algorithms = sorted(KEY_ALGORITHMS, key=lambda name: name not in types)
    link, shown = handshake(hop, through, algorithms, timeout)
    if shown not in pinned:
        link.close()
        raise HostKeyRejected(
            f"{hop} showed the {shown.split()[0]} host key {fingerprint(shown)}, which is not "
            "pinned. Either its key has changed or another machine is answering. An administrator "
            "must check the fingerprint with the site and confirm it."
        )
    return link


def handshake(
    hop: Hop, through: Link | None, key_algorithms: Sequence[str], timeout: float
) -> tuple[Link, str]:
    """An unverified link to the server, and the host key that it presented."""
    link = Link(_tunnel(hop, through, timeout) if through else _open_socket(hop, timeout))
    options = link.get_security_options()
    options.key_types = key_algorithms
    # paramiko offers GCM last, though it needs no separate MAC and so takes less CPU.
    options.ciphers = sorted(options.ciphers, key=lambda name: "-gcm" not in name)
    link.banner_timeout = link.handshake_timeout = 2 * timeout  # the wait below comes first
    finished = threading.Event()
    link.start_client(finished)
    in_time = finished.wait(timeout)
    try:
        return link, link.presented_key
    except paramiko.SSHException:
        cause = link.get_exception()
        link.close()
    if isinstance(cause, IncompatiblePeer):
        raise NoCommonAlgorithm(
            f"{hop} offers only SSH algorithms that the portal does not use ({cause}). "
            "The openssh transport may still reach it."
        )
    if not in_time:
        raise Unreachable(f"{hop} took the connection but did not answer in {timeout:g} seconds.")
    raise Unreachable(
        f"{hop} did not complete the SSH handshake. It may be overloaded, block the portal's "
        "address, or not be an SSH server."
    )


def _open_socket(hop: Hop, timeout: float) -> socket.socket:
    if not 0 < hop.port < 2**16:  # the resolver would wrap it round to another port
        raise Unreachable(f"{hop.port} is not a port number.")
    try:
        connection = socket.create_connection((hop.host, hop.port), timeout)
        # Without this, each small exchange waits 40 ms for a delayed acknowledgement.
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    except (socket.gaierror, ValueError):
        raise Unreachable(f"The host name {hop.host!r} could not be resolved.") from None
    except OSError as error:
        raise Unreachable(f"Could not connect to {hop}: {error.strerror or error}.") from None
    return connection


def _tunnel(hop: Hop, through: Link, timeout: float) -> paramiko.Channel:
    try:
        return through.open_channel(
            "direct-tcpip", (hop.host, hop.port), ("127.0.0.1", 0), timeout=timeout
        )
    except Exception as error:  # paramiko passes on whatever ended its reading thread
        if getattr(error, "code", None) == paramiko.common.OPEN_FAILED_ADMINISTRATIVELY_PROHIBITED:
            raise Unreachable(f"The jump host does not allow connections to {hop}.") from None
        raise Unreachable(f"The jump host could not connect to {hop}.") from None

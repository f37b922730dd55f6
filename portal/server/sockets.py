"""Opening the web server's port."""

import errno
import socket

from portal.errors import ServeError

LOOPBACK = "127.0.0.1"


def listen(port: int, host: str, how_to_choose: str) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=512)
    except OSError as error:
        why = "is already in use" if error.errno == errno.EADDRINUSE else f"is refused ({error})"
        raise ServeError(f"Port {port} {why}. Choose another with {how_to_choose}.") from None

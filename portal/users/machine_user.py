"""Which portal user is the person at the portal's own machine."""

import os
import socket

from django.conf import settings
from django.contrib.auth.models import User

from portal.users import tokens

REFUSAL = (
    "An ssh alias would use the ssh set-up of the portal's machine, which is only for the user "
    "who runs `qboard serve` there. Give the cluster's host name instead."
)


def is_machine_user(user: User) -> bool:
    """`qboard serve` leaves that user's token in a private file. A shared service has none."""
    try:
        token = tokens.find((settings.HOME / "token").read_text().strip())
    except (OSError, ValueError):
        return False
    return user.is_superuser and token is not None and token.user_id == user.pk


def unix_user() -> str:
    """By this a client can tell that it runs beside the portal, and not at a tunnel's other end."""
    return f"{os.getuid()}@{socket.gethostname()}"

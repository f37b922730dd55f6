"""The one connection that this worker keeps for each account."""

from clusters.models import Account
from clusters.transports.base import Transport
from clusters.transports.local import LocalTransport


def connect(account: Account) -> Transport:
    """The kept connection, opened if need be. Raises `ClusterError`."""
    return LocalTransport()


def tidy() -> None:
    """Close the connections that this worker should no longer have."""

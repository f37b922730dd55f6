"""Makes one login attempt, and updates the account's status from the outcome."""

from dataclasses import dataclass
from typing import Self

from django.db.models import QuerySet

from clusters import encryption
from clusters.connections import accounts, workers
from clusters.errors import ClusterError, HostKeyRejected, LoginRefused, SignInNeeded, Unreachable
from clusters.models import Account, Cluster, Lease, Usage
from clusters.models.site import lines
from clusters.transports.base import Transport
from clusters.transports.local import LocalTransport
from clusters.transports.openssh import OpenSshTransport
from clusters.transports.ssh import Ask, Challenge, Credentials, Hop, SshTransport

# The fields of a cluster that say which machine gets the users' keys and passwords.
ADDRESS = ("transport", "host", "port", "host_keys", "jump_host", "jump_port", "jump_host_keys")
SIGN_IN_AGAIN = "The connection has ended, and a new one needs a password or a one-time code."

Status = Account.Status


@dataclass(frozen=True)
class ConnectionKey:
    """What a connection was opened with. A renewed certificate is no reason to open another."""

    address: tuple[object, ...]
    username: str
    public_key: str

    @classmethod
    def of(cls, account: Account) -> Self:
        address = tuple(getattr(account.cluster, field) for field in ADDRESS)
        address += (account.cluster.own_ssh.get("config"),)
        return cls(address, account.username, account.public_key)


def check_allowed(account: Account, *, by_person: bool) -> None:
    if (why := account.forbidden) and (by_person or not _is_ending_jobs(account)):
        raise LoginRefused(why)
    if account.cluster.maintenance:
        raise Unreachable(f"Cluster {account.cluster} is in maintenance.")
    if account.status == Status.SUSPENDED:
        raise HostKeyRejected(account.problem)
    if account.is_blocked and not by_person:
        error = LoginRefused if account.status == Status.REFUSED else SignInNeeded
        raise error(account.problem)


def _is_ending_jobs(account: Account) -> bool:
    ending = Lease.objects.filter(account=account, is_ending_jobs=True)
    return not account.lacks_privilege and ending.exists()


def log_in(account: Account, ask: Ask | None) -> Transport:
    asked = False

    def relay(challenge: Challenge) -> list[str]:
        nonlocal asked
        assert ask
        asked = True
        # So that the sync cycle does not wait for a person, or try a login of its own.
        _record_failure(account, SignInNeeded(f"{challenge.host} asks for a password or a code."))
        return ask(challenge)

    try:
        if account.is_interactive and not ask:
            raise SignInNeeded(SIGN_IN_AGAIN)
        transport = _open(account, relay if ask else None)
    except ClusterError as error:
        _record_failure(account, error)
        raise
    try:
        # The system's ssh may have asked only about a new host, or may find a ControlMaster later.
        is_interactive = asked and not account.cluster.acts_as_portal
        if not _row_if_unchanged(account).update(
            status=Status.OK, problem="", is_interactive=is_interactive
        ):
            raise Unreachable("The account or its cluster was changed during the login.")
        if ask:  # a person has fixed what was blocking the account's work
            workers.wake(account.pk)
    except BaseException:
        transport.close()
        raise
    return transport


def record_success(account: Account) -> None:
    """`account` is as it was read before its connection proved to work."""
    if account.status in (Status.UNTESTED, Status.UNREACHABLE):
        _row_if_unchanged(account).filter(status=account.status).update(
            status=Status.OK, problem=""
        )


def jump_hop(account: Account) -> Hop | None:
    cluster = account.cluster
    if not cluster.jump_host:
        return None
    pinned = lines(cluster.jump_host_keys)
    return Hop(cluster.jump_host, cluster.jump_port, account.username, pinned)


def credentials(account: Account) -> Credentials:
    private = encryption.decrypt(account.encrypted_key) if account.encrypted_key else ""
    return Credentials(private, account.certificate)


def _open(account: Account, ask: Ask | None) -> Transport:
    cluster = account.cluster
    if cluster.transport == Cluster.Transport.LOCAL:
        return LocalTransport()
    if cluster.lacks_host or cluster.lacks_host_keys:
        raise Unreachable(cluster.unfilled)
    try:
        transport = _connect(account, ask)
    except (LoginRefused, SignInNeeded):
        Usage.add(cluster, logins=1)
        raise
    Usage.add(cluster, logins=1)
    return transport


def _connect(account: Account, ask: Ask | None) -> Transport:
    cluster = account.cluster
    if cluster.transport == Cluster.Transport.OPENSSH:
        port = None if cluster.port == 22 else cluster.port  # else ~/.ssh/config decides
        own = cluster.own_ssh
        return OpenSshTransport(
            cluster.host, port, account.username, ask=ask, allow_new_host=bool(own), **own
        )
    target = Hop(cluster.host, cluster.port, account.username, lines(cluster.host_keys))
    return SshTransport.connect(target, credentials(account), jump=jump_hop(account), ask=ask)


def _record_failure(account: Account, error: ClusterError) -> None:
    row = _row_if_unchanged(account)
    if isinstance(error, HostKeyRejected):
        if row.exists():
            accounts.suspend(account.cluster, str(error))
    elif isinstance(error, LoginRefused):
        row.update(status=Status.REFUSED, problem=str(error))
    elif isinstance(error, SignInNeeded):
        row.update(status=Status.NEEDS_SIGN_IN, problem=str(error))
    else:
        row.exclude(status__in=Account.BLOCKED).update(
            status=Status.UNREACHABLE, problem=str(error)
        )


def _row_if_unchanged(account: Account) -> QuerySet[Account]:
    """Its row, unless it was suspended or edited meanwhile: the outcome is then out of date."""
    address = {field: getattr(account.cluster, field) for field in ADDRESS}
    return Account.objects.exclude(status=Status.SUSPENDED).filter(
        pk=account.pk,
        username=account.username,
        public_key=account.public_key,
        cluster__in=Cluster.objects.filter(**address),
    )

"""The one connection that this worker keeps for each account."""

import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from django.db.models import Q

from clusters.connections import logins, workers
from clusters.errors import ClusterError, LoginRefused, Unreachable
from clusters.models import Account, Lease, Worker
from clusters.transports.base import Transport
from clusters.transports.ssh import Ask

TURN_TIMEOUT = 60.0


@dataclass(frozen=True)
class PooledConnection:
    transport: Transport
    route: logins.ConnectionKey

    def serves(self, account: Account) -> bool:
        same = self.route == logins.ConnectionKey.of(account)
        return same and not account.is_blocked and self.transport.is_alive()


_kept: dict[int, PooledConnection] = {}
_locks: dict[int, threading.Lock] = {}


def connect(account: Account, ask: Ask | None = None) -> Transport:
    """The pooled connection, opened if there is none. Raises `ClusterError`.

    `ask` says that the account's user is there, so a refused login may be tried once more.
    """
    account = _reread(account.pk)
    logins.check_allowed(account, by_person=bool(ask))
    if (kept := _kept.get(account.pk)) and kept.serves(account):
        logins.record_success(account)
        return kept.transport
    with _account_lock(account.pk, TURN_TIMEOUT) as granted:
        if not granted:
            raise Unreachable(f"Another login to {account.cluster} is still under way.")
        account = _reread(account.pk)  # the thread before this one may have been refused
        logins.check_allowed(account, by_person=bool(ask))
        kept = _kept.get(account.pk)
        if not (kept and kept.serves(account)):
            _close(account.pk)
            kept = _kept[account.pk] = PooledConnection(
                logins.log_in(account, ask), logins.ConnectionKey.of(account)
            )
        logins.record_success(account)
        return kept.transport


def reuse(account: Account) -> Transport:
    """`connect`, for an account that has only just been read. A live connection costs no query."""
    logins.check_allowed(account, by_person=False)
    kept = _kept.get(account.pk)
    is_usable = kept and account.status == Account.Status.OK and kept.serves(account)
    return kept.transport if kept and is_usable else connect(account)


def close_stale() -> None:
    """Close the connections that this worker should no longer have. Idle ones stay."""
    kept = set(_kept)
    for pk in kept - _still_needed(kept):
        with _account_lock(pk, 0) as granted:
            if granted and not _still_needed([pk]):  # it may have logged in meanwhile
                _close(pk)
    _record_ended_sign_ins()


def close_all() -> None:
    for pk in list(_kept):
        _close(pk)


def _still_needed(ids: Collection[int]) -> set[int]:
    """The accounts whose pooled connections are still needed."""
    if not ids:
        return set()
    taken = Lease.objects.exclude(holder__in=["", workers.worker_name()]).values("account")
    accounts = Account.objects.select_related("cluster", "user").exclude(pk__in=taken)
    wanted = set()
    for pk, account in accounts.in_bulk(ids).items():
        with suppress(ClusterError):
            logins.check_allowed(account, by_person=False)
            if (kept := _kept.get(pk)) and kept.serves(account):
                wanted.add(pk)
    return wanted


def _record_ended_sign_ins() -> None:
    """Record which connections that needed a password or a one-time code have closed."""
    name = workers.worker_name()
    others = Worker.objects.presumed_alive(by=name).exclude(name=name).values("name")
    signed_in = Account.objects.filter(
        ~Q(pk__in=Lease.objects.filter(holder__in=others).values("account")), is_interactive=True
    ).exclude(status__in=Account.BLOCKED)
    for pk in list(signed_in.values_list("pk", flat=True)):
        with _account_lock(pk, 0) as granted:
            if granted and pk not in _kept:
                signed_in.filter(pk=pk).update(
                    status=Account.Status.NEEDS_SIGN_IN, problem=logins.SIGN_IN_AGAIN
                )


@contextmanager
def _account_lock(pk: int, timeout: float) -> Iterator[bool]:
    lock = _locks.setdefault(pk, threading.Lock())
    granted = lock.acquire(timeout=timeout)
    try:
        yield granted
    finally:
        if granted:
            lock.release()


def _reread(pk: int) -> Account:
    account = Account.objects.select_related("cluster", "user").filter(pk=pk).first()
    if account is None:
        raise LoginRefused("The account has been deleted.")
    return account


def _close(pk: int) -> None:
    if kept := _kept.pop(pk, None):
        kept.transport.close()

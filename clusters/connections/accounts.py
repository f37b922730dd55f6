"""Making accounts, and stopping and resuming their use."""

from datetime import timedelta
from typing import Any

from django.contrib.auth.models import User
from django.db import transaction
from django.utils import timezone

from clusters import encryption
from clusters.models import Account, Cluster, Lease
from clusters.transports import keys

IN_USE = (
    "Experiments ran under this account, so it stays on record. To end the portal's access, make "
    "a new key and do not install it."
)


def create_account(user: User, cluster: Cluster, username: str, **fields: Any) -> Account:
    """A new account with a key pair of its own."""
    private, public = keys.generate_key()
    return Account.objects.create(
        user=user,
        cluster=cluster,
        username=username,
        encrypted_key=encryption.encrypt(private),
        public_key=public,
        **fields,
    )


def set_key(account: Account, private: str, public: str, certificate: str = "") -> None:
    Account.objects.filter(pk=account.pk).update(
        encrypted_key=encryption.encrypt(private), public_key=public, certificate=certificate
    )
    reset_status(account)


def revoke_key(account: Account, why: str) -> None:
    """Give it a new key that its user has not asked for, and block it with that explanation."""
    set_key(account, *keys.generate_key())
    Account.objects.filter(pk=account.pk).exclude(status=Account.Status.SUSPENDED).update(
        status=Account.Status.REFUSED,
        problem=f"{why} So that nobody else can reach the cluster this way, the account has a new "
        "SSH key. Install its public key on the cluster, and run the self-test.",
    )


def reset_status(account: Account) -> None:
    """Mark a changed login as untested. A blocked account stays blocked until a self-test."""
    Account.objects.filter(pk=account.pk).exclude(status__in=Account.BLOCKED).update(
        status=Account.Status.UNTESTED, problem=""
    )


def suspend(cluster: Cluster, why: str) -> int:
    """Send no key or password to this cluster until a superuser confirms its address."""
    return cluster.accounts.update(status=Account.Status.SUSPENDED, problem=why)


@transaction.atomic
def resume(cluster: Cluster) -> int:
    resumed = cluster.accounts.filter(status=Account.Status.SUSPENDED).update(
        status=Account.Status.UNTESTED, problem=""
    )
    if resumed:
        stagger_cycles(cluster)
    return resumed


@transaction.atomic
def stagger_cycles(cluster: Cluster) -> None:
    """Spread out the accounts' next sync cycles, so that they do not all log in at once."""
    ids = list(cluster.accounts.values_list("pk", flat=True))
    if not ids:
        return
    gap = max(cluster.poll_interval / len(ids), 60 / cluster.max_polls_per_minute)
    now = timezone.now()
    for turn, pk in enumerate(ids, start=1):
        fields = {"due_at": now + timedelta(seconds=turn * gap), "scheduled_at": now, "failures": 0}
        Lease.objects.update_or_create(account_id=pk, defaults=fields)

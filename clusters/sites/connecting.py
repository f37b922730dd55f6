"""Adding a cluster from its address alone. Its first self-test finds the rest.

Until then the cluster is a draft: it has no scheduler, and only superusers can use it.
"""

import re
from dataclasses import asdict, dataclass, replace

from django.contrib.admin.models import ADDITION
from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied, ValidationError
from django.db import transaction

from clusters import selftest
from clusters.connections import accounts
from clusters.connections.logins import ADDRESS
from clusters.errors import ClusterError
from clusters.models import Account, Cluster, Request
from clusters.models.site import lines
from clusters.models.validators import host_key_lines
from clusters.sites import setup
from clusters.transports import ssh_config
from clusters.worker import requests


@dataclass(frozen=True)
class Address:
    host: str
    port: int = 22
    host_keys: str = ""
    jump_host: str = ""
    jump_port: int = 22
    jump_host_keys: str = ""


def connect_alias(
    user: User, alias: str, *, name: str = "", config: str = "", agent: str = ""
) -> Account:
    """An account that logs in with the ssh set-up of the portal's Unix user.

    An ssh configuration can run commands, so the caller checks that `user` is that Unix user.
    """
    username, _, host = alias.rpartition("@")
    same = Cluster.objects.filter(transport=Cluster.Transport.OPENSSH, host=host)
    cluster = (same.filter(name__iexact=name) if name else same).first()
    config = config or (cluster.own_ssh.get("config", "") if cluster else "")
    try:
        settings = ssh_config.resolve(alias, ssh_config.options(config))
    except ClusterError as error:
        raise ValidationError(str(error)) from None
    with transaction.atomic():
        if cluster is None:
            draft = Cluster(transport=Cluster.Transport.OPENSSH, host=host)
            cluster = _add_draft(user, draft, name or default_name(host))
        cluster.own_ssh = {"config": config, "agent": agent}
        cluster.save(update_fields=["own_ssh"])
        accounts.resume(cluster)  # ssh itself checks the host key again
        return _account(user, cluster, username or settings["user"])


@transaction.atomic
def connect_host(user: User, address: Address, username: str, name: str = "") -> Account:
    """An account with a key of its own, on a new cluster or on one that is the same machine."""
    name = name or default_name(address.host)
    address = replace(
        address,
        host_keys=host_key_lines(address.host_keys),
        jump_host_keys=host_key_lines(address.jump_host_keys),
    )
    cluster = _find_same_machine(address, name)
    if cluster is None:
        if not user.is_superuser:
            raise PermissionDenied(
                f"This portal has no such cluster as {address.host}, and only a superuser may add "
                "one. `qboard clusters` lists those that it has."
            )
        cluster = _add_draft(user, Cluster(**asdict(address)), name)
    return _account(user, cluster, username)


def start_self_test(account: Account, scheduler: str = "") -> Request:
    """On a cluster that is the user's own, this also looks for new queues."""
    arguments = {"detect": scheduler} if account.cluster.own_ssh else {}
    return requests.create(account, selftest.SELF_TEST, arguments)


@transaction.atomic
def discard_draft(cluster: Cluster) -> None:
    if cluster.is_draft:
        cluster.accounts.all().delete()
        cluster.delete()


def default_name(host: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "-", host)[:50]


def _find_same_machine(address: Address, name: str) -> Cluster | None:
    """By host key if there is one, since a machine may have several names. `name` comes first."""
    keys = set(lines(address.host_keys))
    found = [
        it
        for it in Cluster.objects.filter(transport=Cluster.Transport.SSH).exclude(scheduler="")
        if (
            keys.intersection(lines(it.host_keys))
            if keys
            else (it.host.lower(), it.port) == (address.host.lower(), address.port)
        )
    ]
    return min(found, key=lambda it: it.name.lower() != name.lower(), default=None)


def _add_draft(user: User, cluster: Cluster, name: str) -> Cluster:
    """An earlier draft of that name is continued if it has this address, and replaced if not."""
    cluster.name = name
    cluster.clean_fields(exclude=["scheduler"])
    for namesake in Cluster.objects.filter(name__iexact=name):
        if not namesake.is_draft:
            why = f"There is already a cluster {namesake}, at another address. Give another name."
            raise ValidationError({"name": why})
        if all(getattr(namesake, field) == getattr(cluster, field) for field in ADDRESS):
            return namesake
        discard_draft(namesake)
    cluster.save()
    setup.log_admin_action(user, cluster, "From its address.", ADDITION)
    return cluster


def _account(user: User, cluster: Cluster, username: str) -> Account:
    Account(username=username).clean_fields(exclude=["user", "cluster"])
    account = cluster.accounts.filter(user=user).first()
    if account is None:
        return accounts.create_account(user, cluster, username)
    if account.username != username:
        account.username = username
        account.save(update_fields=["username"])
        accounts.reset_status(account)
    return account

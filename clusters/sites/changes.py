"""What an administrator's change to a cluster does to its accounts."""

from collections.abc import Iterable

from django.db import transaction

from clusters.connections import accounts
from clusters.connections.logins import ADDRESS
from clusters.models import Cluster


@transaction.atomic
def save(cluster: Cluster, fields: Iterable[str]) -> int:
    """Save these fields. Returns the number of accounts that the change suspends."""
    before = Cluster.objects.get(pk=cluster.pk)
    cluster.save(update_fields=fields)
    cluster.refresh_from_db()
    if (before.paused and not cluster.paused) or (before.maintenance and not cluster.maintenance):
        accounts.stagger_cycles(cluster)
    moved = [name for name in ADDRESS if getattr(before, name) != getattr(cluster, name)]
    if not moved or before.lacks_host or before.lacks_host_keys:  # it is still being filled in
        return 0
    what = " and ".join(name.replace("_", " ") for name in moved)
    return accounts.suspend(
        cluster,
        f"The {what} of {cluster} changed. An administrator must check that it is still the same "
        "site, and then resume its accounts.",
    )

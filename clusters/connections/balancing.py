"""Share the accounts evenly between the workers, so that a new one gets its part."""

from collections import Counter
from datetime import timedelta

from django.utils import timezone

from clusters.connections import workers
from clusters.models import Cluster, Lease, Request, Worker

FEWEST, MOST = 2, 20  # accounts that are handed over at once; each costs a login
RECENTLY = timedelta(seconds=10)


def hand_over_surplus() -> None:
    """Give accounts to the worker that has the fewest. A login that a person made stays here."""
    name, alive = workers.worker_name(), Worker.objects.alive()
    others = alive.filter(seen_at__gt=timezone.now() - RECENTLY).exclude(name=name)
    if not (names := list(others.values_list("name", flat=True))):
        return
    active = Lease.objects.exclude(due_at=None, until=None)
    counts = Counter(active.values_list("holder", flat=True))
    lightest = min(names, key=counts.__getitem__)
    if (surplus := (counts[name] - counts[lightest]) // 2) < FEWEST:
        return
    asking = Request.objects.filter(state__in=Request.OPEN, account__isnull=False)
    between_cycles = active.filter(holder=name, until=None)
    movable = between_cycles.filter(
        account__is_interactive=False, account__cluster__transport=Cluster.Transport.SSH
    ).exclude(account__in=asking.values("account"))
    chosen = list(movable.values_list("pk", flat=True)[: min(surplus, MOST)])
    between_cycles.filter(pk__in=chosen).update(holder=lightest)

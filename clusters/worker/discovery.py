"""What an administrator asks of a cluster while describing it: its host keys and its queues."""

from dataclasses import asdict
from datetime import timedelta
from functools import partial
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction

from clusters import schedulers
from clusters.connections import logins, pool, scheduler_calls
from clusters.models import Cluster, Queue, Request, Usage
from clusters.models.site import lines
from clusters.transports.ssh import scan_host_keys
from clusters.worker import prompts
from clusters.worker.requests import RequestError

HOST_KEYS = "host_keys"
QUEUES = "queues"
MAX_QUEUES = 1000


def host_key_arguments(cluster: Cluster, *, jump: bool) -> dict[str, Any]:
    """The arguments for fetching keys. An answer counts only while these stay the same."""
    if jump:
        return {"field": "jump_host_keys", "host": cluster.jump_host, "port": cluster.jump_port}
    via = [cluster.jump_host, cluster.jump_port] if cluster.jump_host else None
    return {"field": "host_keys", "host": cluster.host, "port": cluster.port, "via": via}


def is_current(request: Request) -> bool:
    return any(
        request.arguments == host_key_arguments(request.cluster, jump=j) for j in (False, True)
    )


def fetch_host_keys(request: Request) -> dict[str, Any]:
    cluster, account = request.cluster, request.account
    if cluster.maintenance:
        raise RequestError(f"Cluster {cluster} is in maintenance.")
    if not is_current(request):
        raise RequestError("The cluster's address has changed. Fetch the keys again.")
    host, port = request.arguments["host"], request.arguments["port"]
    if account is None:
        return {"keys": scan_host_keys(host, port)}
    Usage.add(cluster, logins=1)
    keys = scan_host_keys(
        host,
        port,
        jump=logins.jump_hop(account),
        credentials=logins.credentials(account),
        ask=partial(prompts.ask, request),
    )
    return {"keys": keys}


def fetch_queues(request: Request) -> dict[str, Any]:
    assert request.account
    if request.cluster.is_draft:
        raise RequestError(request.cluster.unfilled)
    pool.connect(request.account, partial(prompts.ask, request))
    adapter = schedulers.get(request.cluster.scheduler).routed(lines(request.cluster.directives))
    queues = adapter.parse_queues(
        *scheduler_calls.scheduler_output(request.account, adapter.queues_command)
    )
    named = [queue for queue in queues if queue.name.isprintable()]
    return {"queues": [asdict(queue) for queue in named[:MAX_QUEUES]]}


@transaction.atomic
def adopt_queues(cluster: Cluster, found: list[dict[str, Any]]) -> None:
    """Add or update these queues. Limits that the scheduler did not state stay as they are."""
    for info in found:
        name = info["name"]
        queue = cluster.queues.filter(name=name).first() or Queue(cluster=cluster, name=name)
        for limit in ("min_nodes", "max_nodes", "max_jobs"):
            setattr(queue, limit, info[limit] or getattr(queue, limit))
        if info["is_default"] and not cluster.queues.filter(is_default=True).exists():
            queue.is_default = True
        try:
            if info["max_walltime"]:
                queue.max_walltime = timedelta(seconds=info["max_walltime"])
            queue.full_clean()
            queue.save()
        except OverflowError:
            raise ValidationError(f"Queue {name}: its walltime limit is too large.") from None
        except ValidationError as error:
            raise ValidationError(f"Queue {name}: {' '.join(error.messages)}") from None

"""/metrics. Every figure is read from the database, so any web process gives the same answer."""

import shutil
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.db.models import Count, Max, Min, Q, QuerySet, Sum
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.crypto import constant_time_compare
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe
from prometheus_client import CollectorRegistry
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.exposition import choose_encoder
from prometheus_client.registry import Collector

from clusters.models import Account, Cluster, Lease, Usage, Worker
from clusters.models.work import FURTHER_PROCESS
from experiments.models import Run
from experiments.models.states import RunState
from portal.models import Tick

_COUNTERS = {
    "scheduler_calls": ("qboard_scheduler_calls", "Calls to the cluster's scheduler."),
    "logins": ("qboard_ssh_logins", "Logins to the cluster."),
    "points": ("qboard_points_ingested", "Metric points read from runs."),
}


@login_not_required
@require_safe
@never_cache
def metrics(request: HttpRequest) -> HttpResponse:
    token, sent = settings.METRICS_TOKEN, request.headers.get("Authorization", "")
    if not (token and constant_time_compare(sent, f"Bearer {token}")) and not getattr(
        request.user, "is_superuser", False
    ):
        message = "Send QBOARD_METRICS_TOKEN as a bearer token, or sign in as an admin.\n"
        return HttpResponse(message, "text/plain", 401, headers={"WWW-Authenticate": "Bearer"})
    registry = CollectorRegistry()
    registry.register(_PortalCollector())
    encode, content_type = choose_encoder(request.headers.get("Accept", ""))
    return HttpResponse(encode(registry), content_type)


class _PortalCollector(Collector):
    def collect(self) -> Iterator[Metric]:
        clusters = dict(Cluster.objects.values_list("pk", "name"))
        yield from _usage(clusters)
        yield from _cycles(clusters)
        yield _count_by_cluster(
            GaugeMetricFamily("qboard_runs", "Runs, by state.", labels=["cluster", "state"]),
            Run.objects.values_list("experiment__account__cluster", "state"),
            clusters,
            [state.value for state in RunState],
        )
        yield _count_by_cluster(
            GaugeMetricFamily("qboard_accounts", "By status.", labels=["cluster", "status"]),
            Account.objects.values_list("cluster", "status"),
            clusters,
            Account.Status.values,
        )
        workers = Worker.objects.alive().exclude(name__regex=rf"{FURTHER_PROCESS}\d+$")
        yield GaugeMetricFamily("qboard_workers", "Live workers.", workers.count())
        ticked = Tick.objects.aggregate(at=Max("at"))["at"]
        yield GaugeMetricFamily(
            "qboard_last_tick_timestamp_seconds",
            "When a tick of beat last reached a worker, to within 10 s.",
            ticked.timestamp() if ticked else 0,
        )
        store = settings.MEDIA_ROOT if settings.MEDIA_ROOT.exists() else settings.HOME
        free = shutil.disk_usage(store).free
        yield GaugeMetricFamily("qboard_file_store_free_bytes", "Room for uploads and logs.", free)


def _usage(clusters: Mapping[int, str]) -> Iterator[Metric]:
    sums = Usage.objects.order_by().values("cluster").annotate(*map(Sum, _COUNTERS))
    totals = {row["cluster"]: dict(row) for row in sums}
    for field, (name, meaning) in _COUNTERS.items():
        counter = CounterMetricFamily(name, meaning, labels=["cluster"])
        for pk, cluster in clusters.items():
            counter.add_metric([cluster], totals.get(pk, {}).get(f"{field}__sum", 0))
        yield counter


def _cycles(clusters: Mapping[int, str]) -> Iterator[Metric]:
    lag = GaugeMetricFamily(
        "qboard_cycle_lag_seconds", "How late the most overdue sync cycle is.", labels=["cluster"]
    )
    failing = GaugeMetricFamily(
        "qboard_failing_accounts", "Accounts whose last sync cycle failed.", labels=["cluster"]
    )
    rows = Lease.objects.values_list("account__cluster").annotate(
        due=Min("due_at"), expiry=Min("until"), failing=Count("pk", filter=Q(failures__gt=0))
    )
    found = {pk: rest for pk, *rest in rows}
    now = timezone.now()
    for pk, cluster in clusters.items():
        *deadlines, count = found.get(pk, [0])  # a lease that has run out is due too
        earliest = min([now, *(at for at in deadlines if isinstance(at, datetime))])
        lag.add_metric([cluster], (now - earliest).total_seconds())
        failing.add_metric([cluster], count)
    yield from (lag, failing)


def _count_by_cluster(
    gauge: GaugeMetricFamily,
    rows: QuerySet[Any, Any],
    clusters: Mapping[int, str],
    kinds: list[str],
) -> Metric:
    """Zeros are given too, as an alert cannot fire on a series that is absent."""
    counts = {(pk, kind): count for pk, kind, count in rows.order_by().annotate(Count("pk"))}
    for pk, cluster in clusters.items():
        for kind in kinds:
            gauge.add_metric([cluster, kind], counts.get((pk, kind), 0))
    return gauge

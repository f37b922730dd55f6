"""What pages need from a cluster is a `Request` row, which a worker serves beside the sync cycle.

A page calls `create` and polls the row. A kind is added with `register`, in a module that the
worker imports:

    def list_files(request: Request) -> dict[str, Any]:
        result = shell.run(requests.transport(request), ...)  # from request.arguments
        return {"names": ...}  # becomes request.result

    requests.register("list_files", list_files)

Arguments and results are JSON. A handler fails by raising `RequestError` or `ClusterError`, whose
message becomes `request.error`. Finished rows are deleted after `RETENTION`.
"""

import logging
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from clusters.connections import pool, workers
from clusters.errors import ClusterError
from clusters.models import Account, Cluster, Request, Worker
from clusters.models.work import CLOCK_TOLERANCE
from clusters.schedulers import SchedulerUnavailable
from clusters.transports.base import Transport

TASK = "request"
PATIENCE = timedelta(minutes=3)  # for a worker to take it
RESEND_AFTER = timedelta(seconds=2)
RETENTION = timedelta(days=30)
THREADS_PER_ACCOUNT = 2

State = Request.State
_TAKEN = (State.SERVING, State.ASKING)  # by a worker
log = logging.getLogger(__name__)


class RequestError(Exception):
    """Why a request cannot be served, for the user to read."""


@dataclass(frozen=True)
class CallAgain:
    """Returned by a handler to free its thread: save `result`, and call the handler later."""

    seconds: float
    result: dict[str, Any]


Handler = Callable[[Request], dict[str, Any] | CallAgain]

_kinds: dict[str, tuple[Handler, timedelta]] = {}
_busy: Counter[tuple[str, int | None]] = Counter()
_busy_lock = threading.Lock()


def register(kind: str, handler: Handler, timeout: timedelta = timedelta(minutes=5)) -> None:
    """After `timeout` the request fails, and whatever the handler still returns is dropped."""
    _kinds[kind] = handler, timeout


def create(account: Account, kind: str, arguments: dict[str, Any] | None = None) -> Request:
    """The caller checks that the account's own user is asking. A double click gives one row."""
    return _create(account.user, account.cluster, account, kind, arguments or {})


def create_for_cluster(
    user: User, cluster: Cluster, kind: str, arguments: dict[str, Any]
) -> Request:
    """A request that needs no login."""
    return _create(user, cluster, None, kind, arguments)


def transport(request: Request) -> Transport:
    assert request.account
    return pool.connect(request.account)


def report_progress(request: Request, result: dict[str, Any]) -> None:
    """Show progress. Stops the handler if the request has expired or was given up."""
    if not serving(request).update(result=result):
        raise RequestError("The request was given up.")


def serving(request: Request) -> QuerySet[Request]:
    return Request.objects.filter(pk=request.pk, state__in=_TAKEN)


def fail(rows: QuerySet[Request], why: str) -> None:
    _leave(rows.filter(state__in=Request.OPEN), state=State.FAILED, error=why)


def serve(request_id: int) -> None:
    """Serve a request, unless it is taken or must wait. `resend_lost` brings it up again."""
    waiting = Request.objects.filter(pk=request_id, state=State.WAITING)
    request = waiting.select_related("user", "cluster", "account__cluster", "account__user").first()
    if request is None or (request.account_id and not workers.claim_account(request.account_id)):
        return
    if request.kind not in _kinds or not request.user.is_active:
        fail(waiting, f"This worker cannot serve {request.kind} for {request.user}.")
        return
    handler, timeout = _kinds[request.kind]
    with _thread_for(request) as granted:
        now = timezone.now()
        # Equal `due_at`: no other thread has called the handler since the row was read.
        due = waiting.filter(due_at=request.due_at, due_at__lte=now, deadline__gt=now)
        if granted and due.update(
            state=State.SERVING, worker=workers.worker_name(), deadline=now + timeout
        ):
            request.deadline = now + timeout
            _handle(request, handler)


def resend_lost() -> None:
    """Wake a worker for each request that waits, and end those that nobody will finish."""
    now = timezone.now()
    alive = Exists(Worker.objects.alive().filter(name=OuterRef("worker")))
    open_rows = Request.objects.filter(state__in=Request.OPEN).annotate(has_worker=alive)
    for request in open_rows.defer("result", "arguments", "challenge"):
        row = Request.objects.filter(pk=request.pk, state=request.state, deadline=request.deadline)
        if request.state != State.WAITING:
            if not request.has_worker:
                fail(row, "The worker stopped before it had finished. Try again.")
            elif request.deadline <= now:
                fail(row, "This took too long and was given up. Try again.")
        elif request.sent_at > now + CLOCK_TOLERANCE:  # the clock was set back
            row.update(due_at=now, sent_at=now, deadline=now + PATIENCE)
        elif request.deadline <= now:
            fail(row, "No worker was free to do this. Try again.")
        elif max(request.due_at, request.sent_at + RESEND_AFTER) <= now and row.update(sent_at=now):
            _send(request)


def fail_abandoned() -> None:
    """End this worker's requests that no thread serves, after its restart or a database outage."""
    own = Request.objects.filter(worker=workers.worker_name(), state__in=_TAKEN)
    for pk, deadline in own.values_list("pk", "deadline"):
        if not _busy["request", pk]:
            fail(own.filter(pk=pk, deadline=deadline), "This was interrupted. Try again.")


@transaction.atomic
def _create(
    user: User, cluster: Cluster, account: Account | None, kind: str, arguments: dict[str, Any]
) -> Request:
    now = timezone.now()
    Request.objects.filter(created_at__lt=now - RETENTION).delete()
    fields = {"user": user, "cluster": cluster, "account": account, "kind": kind}
    for existing in Request.objects.filter(**fields, state__in=Request.OPEN, deadline__gt=now):
        if existing.arguments == arguments:
            return existing
    request = Request.objects.create(**fields, arguments=arguments, deadline=now + PATIENCE)
    transaction.on_commit(lambda: _send(request))
    return request


def _send(request: Request) -> None:
    workers.send(TASK, request.account_id or 0, request.pk)  # 0 has no holder: any worker takes it


def _handle(request: Request, handler: Handler) -> None:
    row = serving(request)
    try:
        outcome = handler(request)
        if isinstance(outcome, CallAgain):
            due = timezone.now() + timedelta(seconds=outcome.seconds)
            _leave(
                row, state=State.WAITING, result=outcome.result, due_at=due, deadline=due + PATIENCE
            )
        else:
            _leave(row, state=State.DONE, result=outcome)
    except (RequestError, ClusterError, SchedulerUnavailable) as error:
        fail(row, str(error))
    except Exception:
        log.exception("Request %s (%s) failed", request.pk, request.kind)
        fail(row, "The portal failed at this. Its log has the details for an administrator.")


def _leave(rows: QuerySet[Request], **fields: Any) -> None:
    rows.update(challenge={}, sealing_key="", sealed_answer="", **fields)


@contextmanager
def _thread_for(request: Request) -> Iterator[bool]:
    """Requests get half of the threads, and one cluster's a quarter, so cycles always run."""
    global _busy
    threads = settings.CELERY_WORKER_CONCURRENCY
    caps: dict[tuple[str, int | None], int] = {
        ("all", None): threads // 2,
        ("cluster", request.cluster_id): threads // 4,
        ("account", request.account_id): THREADS_PER_ACCOUNT,
        ("request", request.pk): 1,
    }
    with _busy_lock:
        granted = all(_busy[share] < max(cap, 1) for share, cap in caps.items())
        taken = list(caps) if granted else []
        _busy.update(taken)
    try:
        yield granted
    finally:
        with _busy_lock:
            _busy -= Counter(taken)

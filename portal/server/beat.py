"""Beat's scheduler. It sends a task only if there is work, as a query costs less than a task."""

import math
import time
from collections.abc import Callable
from datetime import timedelta
from functools import cache
from typing import Any, cast

from celery import beat
from celery.schedules import schedule
from django.db import Error, connection
from django.utils import timezone

from clusters.models import Lease, Request
from experiments.engine import lease
from experiments.models import Event, Experiment
from experiments.models.notice import Delivery


@cache
def _pending_work_query() -> tuple[str, tuple[Any, ...]]:
    """Compiled once, since building it would be most of an idle portal's CPU time."""
    scheduled = Lease.objects.exclude(due_at=None, until=None).values_list("pk")
    asked = Request.objects.filter(state__in=Request.OPEN).order_by().values_list("pk")
    return scheduled.union(asked, all=True)[:1].query.sql_with_params()


def _has_due_work() -> bool:
    with connection.cursor() as cursor:
        cursor.execute(*_pending_work_query())
        if not cursor.fetchall():
            return False
    return lease.due().exists() or Request.objects.filter(state__in=Request.OPEN).exists()


def _may_have_notifications() -> bool:
    now = timezone.now()
    latest = Event.objects.values_list(
        "at", flat=True
    ).last()  # an experiment's end is an event too
    return (
        Experiment.objects.filter(finished_at=None).exists()
        or (latest is not None and abs(now - latest) < timedelta(seconds=30))
        or Delivery.objects.filter(due_at__lte=now).exists()
    )


# By task: when it is needed, and after how many seconds it is sent anyway, for the health check.
CONDITIONS: dict[str, tuple[Callable[[], bool], float]] = {
    "tick": (_has_due_work, 20),
    "notify": (_may_have_notifications, 120),
}


class BeatScheduler(beat.Scheduler):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._sent: dict[str, float] = {}
        self._due: dict[str, float] = {}
        super().__init__(*args, **kwargs)

    def install_default_entries(self, data: Any) -> None:
        """No results are kept, so there are none to clean up."""

    def tick(self, *args: Any, **kwargs: Any) -> float:
        """Celery's own goes by the wall clock, and stalls when that is set back."""
        for name, entry in self.schedule.items():
            if (now := time.monotonic()) >= self._due.get(name, -math.inf):
                if name in self._due:
                    self.apply_entry(entry, producer=self.producer)
                self._due[name] = now + cast(schedule, entry.schedule).seconds
        return min(self._due.values()) - time.monotonic()

    def apply_entry(self, entry: Any, producer: Any = None) -> None:
        if self._is_needed(entry.task):
            self._sent[entry.task] = time.monotonic()
            super().apply_entry(entry, producer)

    def _is_needed(self, task: str) -> bool:
        if task not in CONDITIONS:
            return True
        has_work, max_interval = CONDITIONS[task]
        try:
            return time.monotonic() - self._sent.get(task, -math.inf) > max_interval or has_work()
        except Error:  # the worker logs the error
            connection.close()
            return True

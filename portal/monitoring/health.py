"""/healthz, and the same checks for the notices on pages."""

import os
import shutil
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.db import Error, close_old_connections
from django.http import HttpRequest, JsonResponse
from django.utils import timezone
from django.utils.functional import SimpleLazyObject
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from clusters.models import Worker
from portal.models import Tick

RECORD_INTERVAL = timedelta(seconds=10)
MAX_TICK_AGE = timedelta(seconds=60)
MIN_FREE_BYTES = 8 * 2**20  # with less, the next fetch or upload may not fit
DISK_FULL = "the disk is full"


def record_tick(sender: Any, **kwargs: Any) -> None:
    """A tick that has reached a worker shows that beat and the broker work too."""
    if sender.name == "tick":
        close_old_connections()
        now = timezone.now()
        if not Tick.objects.filter(
            at__range=(now - RECORD_INTERVAL, now + RECORD_INTERVAL)
        ).exists():
            Tick.objects.update_or_create(pk=1, defaults={"at": now})


def is_disk_full() -> bool:
    """The file store may be on another disk than the home."""
    places = (it for it in (settings.HOME, settings.MEDIA_ROOT) if os.path.exists(it))
    return any(shutil.disk_usage(it).free < MIN_FREE_BYTES for it in places)


def _worker_stopped() -> bool:
    return not Worker.objects.alive().exists()


@login_not_required
@require_safe
@never_cache
def healthz(request: HttpRequest, *, web_only: bool = False) -> JsonResponse:
    problem = ""
    try:
        ticking = Tick.objects.filter(at__gt=timezone.now() - MAX_TICK_AGE).exists()
        if not web_only and is_disk_full():  # pages are still served, so that people can delete
            problem = DISK_FULL
        elif not web_only and _worker_stopped():
            problem = "no worker is running"
        elif not (web_only or ticking):
            problem = "beat or the broker has stopped"
    except Error:
        problem = "the database does not answer"
    return JsonResponse({"status": problem or "ok"}, status=503 if problem else 200)


def portal_status(request: HttpRequest) -> dict[str, Any]:
    """The context processor for the notices at the top of every page."""
    return {
        "worker_stopped": SimpleLazyObject(_worker_stopped),
        "disk_full": SimpleLazyObject(is_disk_full),
    }

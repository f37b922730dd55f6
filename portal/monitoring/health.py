"""Whether the portal can do its work."""

from datetime import timedelta
from typing import Any

from django.contrib.auth.decorators import login_not_required
from django.db import Error, close_old_connections
from django.http import HttpRequest, JsonResponse
from django.utils import timezone
from django.utils.functional import SimpleLazyObject
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from clusters.models import Worker
from portal.models import Tick

NOTED_EVERY = timedelta(seconds=10)
TICK_SILENCE = timedelta(seconds=60)


def note_tick(sender: Any, **kwargs: Any) -> None:
    """A tick that has reached a worker shows that beat and the broker work too."""
    if sender.name == "tick":
        close_old_connections()
        now = timezone.now()
        if not Tick.objects.filter(at__range=(now - NOTED_EVERY, now + NOTED_EVERY)).exists():
            Tick.objects.update_or_create(pk=1, defaults={"at": now})


def _worker_stopped() -> bool:
    return not Worker.objects.alive().exists()


@login_not_required
@require_safe
@never_cache
def healthz(request: HttpRequest, *, web_only: bool = False) -> JsonResponse:
    problem = ""
    try:
        ticking = Tick.objects.filter(at__gt=timezone.now() - TICK_SILENCE).exists()
        if not web_only and _worker_stopped():
            problem = "no worker is running"
        elif not (web_only or ticking):
            problem = "beat or the broker has stopped"
    except Error:
        problem = "the database does not answer"
    return JsonResponse({"status": problem or "ok"}, status=503 if problem else 200)


def worker_status(request: HttpRequest) -> dict[str, Any]:
    return {"worker_stopped": SimpleLazyObject(_worker_stopped)}

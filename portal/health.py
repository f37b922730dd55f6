"""Whether the portal can do its work."""

from typing import Any

from django.contrib.auth.decorators import login_not_required
from django.db import DatabaseError
from django.http import HttpRequest, JsonResponse
from django.utils.functional import SimpleLazyObject
from django.views.decorators.http import require_safe

from clusters.models import Worker


def _worker_stopped() -> bool:
    return not Worker.objects.alive().exists()


@login_not_required
@require_safe
def healthz(request: HttpRequest) -> JsonResponse:
    try:
        problem = "no worker is running" if _worker_stopped() else ""
    except DatabaseError:
        problem = "the database does not answer"
    return JsonResponse({"status": problem or "ok"}, status=503 if problem else 200)


def worker_status(request: HttpRequest) -> dict[str, Any]:
    return {"worker_stopped": SimpleLazyObject(_worker_stopped)}

"""Limits on failed sign-ins. django-axes counts them, by name and address, in the database."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from axes.handlers.proxy import AxesProxyHandler
from axes.models import AccessAttempt
from django.conf import settings
from django.contrib.auth.signals import user_login_failed
from django.db.models import Sum
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import render
from django.utils import timezone

from portal.proxy import client_address

# Placeholder user names for sign-ins that have none. A real name cannot have brackets.
LINK = "(sign-in link)"
PROVIDER = "(single sign-on)"

MAX_FAILURES_PER_ADDRESS = 100

View = Callable[..., HttpResponseBase]


def with_lockout(view: View, kind: str = "") -> View:
    """Refuse an address that has failed too often: under any names, or in this kind of sign-in."""

    @wraps(view)
    def guarded(request: HttpRequest, **arguments: str) -> HttpResponseBase:
        if (kind or request.method not in ("GET", "HEAD")) and _is_locked(request, kind):
            return lockout_response(request)
        return view(request, **arguments)

    return guarded


def record_failure(request: HttpRequest, kind: str) -> None:
    user_login_failed.send(__name__, credentials={"username": kind}, request=request)


def lockout_response(request: HttpRequest, *details: Any) -> HttpResponse:
    seconds = int(settings.AXES_COOLOFF_TIME.total_seconds())
    response = render(request, "registration/locked.html", {"minutes": seconds // 60}, status=429)
    response["Retry-After"] = seconds
    return response


def _is_locked(request: HttpRequest, kind: str) -> bool:
    recent = AccessAttempt.objects.filter(
        ip_address=client_address(request),
        attempt_time__gt=timezone.now() - settings.AXES_COOLOFF_TIME,
    )
    if recent.aggregate(n=Sum("failures_since_start", default=0))["n"] >= MAX_FAILURES_PER_ADDRESS:
        return True
    return bool(kind) and not AxesProxyHandler.is_allowed(request, {"username": kind})

"""Limits on requests a minute, counted in Django's cache.

DRF's `SimpleRateThrottle` is not used: it rewrites a list of times for each request, and so loses
counts when requests are concurrent.
"""

import logging
from time import time
from typing import Any

from axes.helpers import get_client_ip_address
from django.conf import settings
from django.core.cache import caches
from django.http import HttpRequest
from rest_framework import exceptions, throttling
from rest_framework.request import Request

SESSION_FACTOR = 10  # a browser has many tabs that poll, and cannot be told to wait

log = logging.getLogger(__name__)


class FailureThrottled(exceptions.Throttled, exceptions.AuthenticationFailed):
    default_detail = "This address has sent too many wrong tokens."


class UserThrottle(throttling.BaseThrottle):
    """A user's tokens share one limit. Their browser has its own, so a script cannot block it."""

    def allow_request(self, request: Request, view: Any) -> bool:
        kind, factor = ("tokens", 1) if request.auth else ("session", SESSION_FACTOR)
        self._wait = _seconds_to_wait(f"{kind}:{request.user.pk}", settings.API_RATE * factor)
        return not self._wait

    def wait(self) -> int:
        return self._wait


def count_failure(request: HttpRequest) -> None:
    """Count a wrong token. Valid ones from the address still work, as a lab may share a node."""
    if wait := _seconds_to_wait(
        f"failures:{get_client_ip_address(request)}", settings.API_FAILURE_RATE
    ):
        raise FailureThrottled(wait)


def _seconds_to_wait(key: str, limit: int) -> int:
    """Count a request. Returns 0 if it is within the limit."""
    minute, second = divmod(int(time()), 60)
    return 60 - second if limit > 0 and count_request(key, minute) > limit else 0


def count_request(key: str, minute: int) -> int:
    """Returns the number of requests in that minute, this one included.

    While Redis is down each machine counts alone. If its disk is full too, requests are served
    uncounted, so that people can still cancel and delete.
    """
    for alias in (it for it in ("redis", "file") if it in settings.CACHES):
        try:
            cache = caches[alias]
            if cache.add(key, 0, version=minute):
                cache.delete(key, version=minute - 1)
            return cache.incr(key, version=minute)
        except Exception as error:  # each backend has its own kinds
            log.warning("A request was not counted in the %s cache: %s", alias, error)
    return 0

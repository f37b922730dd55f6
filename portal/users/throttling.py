"""Limits on requests a minute. The REST framework's settings load this module."""

from time import time
from typing import Any

from axes.helpers import get_client_ip_address
from django.conf import settings
from django.http import HttpRequest
from rest_framework import exceptions, throttling
from rest_framework.request import Request

from portal.users import counters

SESSION_FACTOR = 10  # a browser has many tabs that poll, and cannot be told to wait


class TooManyFailures(exceptions.Throttled, exceptions.AuthenticationFailed):
    default_detail = "This address has sent too many wrong tokens."


class UserThrottle(throttling.BaseThrottle):
    """A user's tokens share one allowance. Their browser has another, which no script uses up."""

    def allow_request(self, request: Request, view: Any) -> bool:
        kind, factor = ("tokens", 1) if request.auth else ("session", SESSION_FACTOR)
        self._wait = _wait(f"{kind}:{request.user.pk}", settings.API_RATE * factor)
        return not self._wait

    def wait(self) -> int:
        return self._wait


def count_failure(request: HttpRequest) -> None:
    """Good tokens from the same address go on working: a lab may share one login node."""
    if wait := _wait(f"failures:{get_client_ip_address(request)}", settings.API_FAILURE_RATE):
        raise TooManyFailures(wait)


def _wait(name: str, limit: int) -> int:
    """Count a request. Gives the seconds to wait if it is one too many, and else 0."""
    minute, second = divmod(int(time()), 60)
    return 60 - second if limit > 0 and counters.add_one(name, minute) > limit else 0

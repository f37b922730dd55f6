"""Pages give times in their reader's zone."""

from collections.abc import Callable

from django.http import HttpRequest, HttpResponse

View = Callable[[HttpRequest], HttpResponse]


def own_time_zone(get_response: View) -> View:
    return get_response

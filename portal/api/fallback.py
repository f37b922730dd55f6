"""The responses when no route matches below /api/, and when a view has crashed."""

from django.http import (
    HttpRequest,
    HttpResponse,
    HttpResponseBase,
    HttpResponsePermanentRedirect,
    JsonResponse,
)
from django.urls import resolve, reverse
from django.views import defaults
from rest_framework import exceptions, views
from rest_framework.request import Request

from experiments.spec import Problem
from portal.api.errors import error_response
from portal.monitoring.health import is_disk_full


class NotFoundView(views.APIView):
    schema = None

    def http_method_not_allowed(self, request: Request) -> HttpResponseBase:  # type: ignore[override]
        if getattr(resolve(f"{request.path_info}/").func, "cls", None) is NotFoundView:
            where = reverse("api:schema")
            raise exceptions.NotFound(f"There is no such route. {where} lists them all.")
        if request.method not in ("GET", "HEAD"):  # a client would follow without its body
            raise exceptions.NotFound("End this route with a slash.")
        return HttpResponsePermanentRedirect(request.get_full_path(force_append_slash=True))


def server_error(request: HttpRequest) -> HttpResponse:
    """Django's `handler500`. It names a full disk, and answers in the API's format below /api/."""
    status, message = 500, "The portal failed on this request. Its log says why."
    if is_disk_full():
        status, message = 507, "The portal's disk is full. Its administrator must free some space."
    if request.path_info.startswith("/api/"):
        return JsonResponse(error_response(status, [Problem("", message)]).data, status=status)
    if status == 507:
        return HttpResponse(message, "text/plain; charset=utf-8", status)
    return defaults.server_error(request)

"""What answers below /api/ when no route does."""

from django.http import HttpResponseBase, HttpResponsePermanentRedirect
from django.urls import resolve, reverse
from rest_framework import exceptions, views
from rest_framework.request import Request


class NotFoundView(views.APIView):
    schema = None

    def http_method_not_allowed(self, request: Request) -> HttpResponseBase:  # type: ignore[override]
        if getattr(resolve(f"{request.path_info}/").func, "cls", None) is NotFoundView:
            where = reverse("api:schema")
            raise exceptions.NotFound(f"There is no such route. {where} lists them all.")
        if request.method not in ("GET", "HEAD"):  # a client would follow without its body
            raise exceptions.NotFound("End this route with a slash.")
        return HttpResponsePermanentRedirect(request.get_full_path(force_append_slash=True))

"""An action on an experiment's page comes back to the same filter, columns and order."""

from collections.abc import Callable
from urllib.parse import urlsplit

from django.http import HttpRequest, HttpResponse
from django.urls import reverse

View = Callable[[HttpRequest], HttpResponse]


def table_state_middleware(get_response: View) -> View:
    def middleware(request: HttpRequest) -> HttpResponse:
        response, match = get_response(request), request.resolver_match
        if request.method == "POST" and response.status_code == 302 and match:
            pk, target = str(match.kwargs.get("pk", "")), urlsplit(response["Location"])
            if pk.isdecimal() and target.path == reverse("experiment", args=[pk]):
                # The browser gives the address of the page, which the table keeps up to date.
                page, _, query = request.headers.get("Referer", "").partition("?")
                if page.endswith(target.path) and not target.query:
                    response["Location"] = target._replace(query=query).geturl()
        return response

    return middleware

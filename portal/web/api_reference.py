"""The API's reference: Swagger UI, from the portal's own files."""

from csp.decorators import csp_update
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe


@require_safe
@csp_update({"img-src": ["'self'", "data:"]})  # its stylesheet holds its icons
def reference(request: HttpRequest) -> HttpResponse:
    return render(request, "api_reference.html")

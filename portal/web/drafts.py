"""What `static/js/drafts.js` asks before a form is sent."""

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.middleware.csrf import get_token
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe


@require_safe
@never_cache
def session(request: HttpRequest) -> HttpResponse:
    """Who is signed in now, which may have changed since the page was opened."""
    return JsonResponse({"user": str(request.user.pk), "csrf_token": get_token(request)})

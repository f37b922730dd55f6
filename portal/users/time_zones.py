"""Pages give times in their reader's zone. The API keeps to the portal's."""

from collections.abc import Callable

from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from experiments.models.profile import Profile, zone_names

View = Callable[[HttpRequest], HttpResponse]


def time_zone_middleware(get_response: View) -> View:
    def respond(request: HttpRequest) -> HttpResponse:
        if request.path_info.startswith("/api/") or not request.user.is_authenticated:
            return get_response(request)
        own = Profile.objects.filter(user_id=request.user.pk)
        name = own.values_list("time_zone", flat=True).first()
        # A backup can come from a machine that knew other zones.
        with timezone.override(name if name and name in zone_names() else None):
            return get_response(request)

    return respond

"""The pages' routes, one module for each area."""

from django.urls import include, path

_AREAS = ("experiment", "form", "run", "charts", "sharing", "notices", "tokens")

urlpatterns = [path("", include(f"{__name__}.{area}")) for area in _AREAS]

from django.urls import include, path
from drf_spectacular.renderers import OpenApiJsonRenderer, OpenApiYamlRenderer
from drf_spectacular.views import SpectacularAPIView
from rest_framework import routers

from portal.api import (
    accounts,
    cluster_parts,
    clusters,
    events,
    experiments,
    formats,
    jobs,
    presets,
    requests,
    runs,
    tokens,
    uploads,
    usage,
    users,
)

_AREAS = ("experiment", "form", "run", "charts", "sharing", "notices")
_SCHEMA_FORMATS = [formats.JSONRenderer, OpenApiJsonRenderer, OpenApiYamlRenderer]

router = routers.DefaultRouter()
router.include_format_suffixes = False
router.register("experiments", experiments.ExperimentViewSet, "experiment")
router.register("runs", runs.RunViewSet, "run")
router.register("jobs", jobs.JobViewSet, "job")
router.register("events", events.EventViewSet, "event")
router.register("clusters", clusters.ClusterViewSet, "cluster")
router.register("queues", cluster_parts.QueueViewSet, "queue")
router.register("environments", cluster_parts.EnvironmentViewSet, "environment")
router.register("accounts", accounts.AccountViewSet, "account")
router.register("requests", requests.RequestViewSet, "request")
router.register("tokens", tokens.TokenViewSet, "token")
router.register("users", users.UserViewSet, "user")

app_name = "api"
urlpatterns = [
    path("me/", tokens.MeView.as_view(), name="me"),
    path("uploads/", uploads.UploadView.as_view(), name="uploads"),
    path("presets/", presets.PresetsView.as_view(), name="presets"),
    path("usage/", usage.UsageListView.as_view(), name="usage"),
    path("node-hours/", usage.NodeHoursView.as_view(), name="node-hours"),
    path("schema/", SpectacularAPIView.as_view(renderer_classes=_SCHEMA_FORMATS), name="schema"),
    *(path("", include(f"{__name__}.{area}")) for area in _AREAS),
    path("", include(router.urls)),
]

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
router.register("experiments", experiments.Experiments, "experiment")
router.register("runs", runs.Runs, "run")
router.register("jobs", jobs.Jobs, "job")
router.register("events", events.Events, "event")
router.register("clusters", clusters.Clusters, "cluster")
router.register("queues", cluster_parts.Queues, "queue")
router.register("environments", cluster_parts.Environments, "environment")
router.register("accounts", accounts.Accounts, "account")
router.register("requests", requests.Requests, "request")
router.register("tokens", tokens.Tokens, "token")
router.register("users", users.Users, "user")

app_name = "api"
urlpatterns = [
    path("me/", tokens.Me.as_view(), name="me"),
    path("uploads/", uploads.Uploads.as_view(), name="uploads"),
    path("presets/", presets.Presets.as_view(), name="presets"),
    path("usage/", usage.Usages.as_view(), name="usage"),
    path("node-hours/", usage.NodeHours.as_view(), name="node-hours"),
    path("schema/", SpectacularAPIView.as_view(renderer_classes=_SCHEMA_FORMATS), name="schema"),
    *(path("", include(f"{__name__}.{area}")) for area in _AREAS),
    path("", include(router.urls)),
]

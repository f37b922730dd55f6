from django.urls import include, path, re_path
from drf_spectacular.renderers import OpenApiJsonRenderer, OpenApiYamlRenderer
from drf_spectacular.views import SpectacularAPIView
from rest_framework import routers

from experiments.queries.runs import ACTIONS
from portal.api import (
    accounts,
    analysis,
    charts,
    clones,
    cluster_parts,
    clusters,
    events,
    experiments,
    formats,
    jobs,
    presets,
    profile,
    projects,
    requests,
    runs,
    saved_templates,
    tokens,
    updates,
    uploads,
    usage,
    users,
)
from portal.api.base import ID
from portal.api.files import RunFileViewSet
from portal.api.notifications import NoticeViewSet, SubscriptionView
from portal.api.tables import ExperimentRunsViewSet, OverviewView, RunExportViewSet

_EXPERIMENT = f"^experiments/(?P<pk>{ID})"
_RUN = f"^runs/(?P<pk>{ID})"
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
router.register("templates", saved_templates.TemplateViewSet, "template")
router.register("projects", projects.ProjectViewSet, "project")

app_name = "api"
urlpatterns = [
    path("me/", tokens.MeView.as_view(), name="me"),
    path("uploads/", uploads.UploadView.as_view(), name="uploads"),
    path("presets/", presets.PresetsView.as_view(), name="presets"),
    path("usage/", usage.UsageListView.as_view(), name="usage"),
    path("node-hours/", usage.NodeHoursView.as_view(), name="node-hours"),
    path("schema/", SpectacularAPIView.as_view(renderer_classes=_SCHEMA_FORMATS), name="schema"),
    path("overview/", OverviewView.as_view(), name="overview"),
    re_path(
        f"{_EXPERIMENT}/export/$",
        ExperimentRunsViewSet.as_view({"get": "export"}),
        name="experiment-export",
    ),
    re_path(
        f"{_EXPERIMENT}/export/points/$",
        ExperimentRunsViewSet.as_view({"get": "export_points"}),
        name="experiment-export-points",
    ),
    *(
        re_path(
            f"{_EXPERIMENT}/runs/{verb}/$",
            ExperimentRunsViewSet.as_view({"post": verb}),
            name=f"experiment-runs-{verb}",
        )
        for verb in ACTIONS
    ),
    re_path(
        f"^runs/(?P<pk>{ID})/export/$",
        RunExportViewSet.as_view({"get": "export"}),
        name="run-export",
    ),
    path("experiments/<int:pk>/clone/", clones.CloneView.as_view(), name="experiment-clone"),
    re_path(f"{_RUN}/files/$", RunFileViewSet.as_view({"post": "list_files"}), name="run-files"),
    re_path(f"{_RUN}/downloads/$", RunFileViewSet.as_view({"post": "fetch"}), name="run-downloads"),
    re_path(
        f"{_RUN}/downloads/(?P<fetch>{ID})/$",
        RunFileViewSet.as_view({"get": "content"}),
        name="run-download",
    ),
    re_path(
        f"{_RUN}/logs/search/$", RunFileViewSet.as_view({"get": "search_logs"}), name="run-search"
    ),
    path("runs/<int:pk>/charts/", charts.RunChartsView.as_view(), name="run-charts"),
    path("runs/<int:pk>/charts/points/", charts.RunChartPointsView.as_view(), name="run-points"),
    path("overlay/", charts.OverlayView.as_view(), name="overlay"),
    path("overlay/points/", charts.OverlayPointsView.as_view(), name="overlay-points"),
    path("experiments/<int:pk>/analysis/", analysis.AnalysisView.as_view(), name="analysis"),
    path("comparison/", analysis.ComparisonView.as_view(), name="comparison"),
    path("profile/", profile.ProfileView.as_view(), name="profile"),
    re_path(
        f"^experiments/(?P<pk>{ID})/deletion/$",
        updates.DeletionView.as_view(),
        name="experiment-deletion",
    ),
    path("notifications/", NoticeViewSet.as_view({"get": "list"}), name="notifications"),
    path("notifications/test/", NoticeViewSet.as_view({"post": "test"}), name="notifications-test"),
    path("notifications/settings/", SubscriptionView.as_view(), name="notifications-settings"),
    path("", include(router.urls)),
]

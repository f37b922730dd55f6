"""The routes below /api/v1/. The router adds each viewset's own actions."""

from django.urls import include, path, re_path
from drf_spectacular.renderers import OpenApiJsonRenderer, OpenApiYamlRenderer
from drf_spectacular.views import SpectacularAPIView
from rest_framework import routers

from experiments.queries.runs import ACTIONS
from portal.api import (
    accounts,
    analysis,
    attach,
    charts,
    clones,
    cluster_parts,
    clusters,
    connect,
    events,
    experiments,
    figures,
    formats,
    imports,
    jobs,
    overview,
    personal_environments,
    presets,
    profile,
    projects,
    provenance,
    requests,
    run_usage,
    runs,
    saved_templates,
    tokens,
    updates,
    uploads,
    usage,
    users,
)
from portal.api.base import ID
from portal.api.bulk_actions import BulkActionViewSet
from portal.api.continuing import ContinueViewSet
from portal.api.evaluating import EvaluateViewSet
from portal.api.exports import ExperimentExportViewSet, RunExportViewSet
from portal.api.files import RunFileViewSet
from portal.api.notifications import NoticeViewSet, SubscriptionView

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
router.register(
    "personal-environments",
    personal_environments.PersonalEnvironmentViewSet,
    "personal-environment",
)
router.register("accounts", accounts.AccountViewSet, "account")
router.register("requests", requests.RequestViewSet, "request")
router.register("tokens", tokens.TokenViewSet, "token")
router.register("users", users.UserViewSet, "user")
router.register("templates", saved_templates.TemplateViewSet, "template")
router.register("projects", projects.ProjectViewSet, "project")

_experiments = [
    path("overview/", overview.OverviewView.as_view(), name="overview"),
    path("attach/", attach.AttachView.as_view(), name="attach"),
    path("attach/jobs/", attach.AttachableJobsView.as_view(), name="attachable-jobs"),
    path("uploads/", uploads.UploadView.as_view(), name="uploads"),
    path("imports/", imports.ClusterImportView.as_view(), name="imports"),
    path("imports/archive/", imports.ArchiveImportView.as_view(), name="imports-archive"),
    path("experiments/<int:pk>/analysis/", analysis.AnalysisView.as_view(), name="analysis"),
    path("experiments/<int:pk>/clone/", clones.CloneView.as_view(), name="experiment-clone"),
    re_path(
        f"{_EXPERIMENT}/deletion/$", updates.DeletionView.as_view(), name="experiment-deletion"
    ),
    re_path(
        f"{_EXPERIMENT}/export/$",
        ExperimentExportViewSet.as_view({"get": "export"}),
        name="experiment-export",
    ),
    re_path(
        f"{_EXPERIMENT}/export/points/$",
        ExperimentExportViewSet.as_view({"get": "export_points"}),
        name="experiment-export-points",
    ),
    re_path(
        f"{_EXPERIMENT}/evaluate/$",
        EvaluateViewSet.as_view({"post": "evaluate"}),
        name="experiment-evaluate",
    ),
    *(
        re_path(
            f"{_EXPERIMENT}/runs/{verb}/$",
            BulkActionViewSet.as_view({"post": verb}),
            name=f"experiment-runs-{verb}",
        )
        for verb in ACTIONS
    ),
]
_runs = [
    re_path(
        f"{_RUN}/continue/$", ContinueViewSet.as_view({"post": "continue_run"}), name="run-continue"
    ),
    path("runs/<int:pk>/usage/", run_usage.RunUsageView.as_view(), name="run-usage"),
    path("runs/<int:pk>/charts/", charts.RunChartsView.as_view(), name="run-charts"),
    path("runs/<int:pk>/charts/points/", charts.RunChartPointsView.as_view(), name="run-points"),
    re_path(f"{_RUN}/export/$", RunExportViewSet.as_view({"get": "export"}), name="run-export"),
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
]
_comparisons = [
    path("comparison/", analysis.ComparisonView.as_view(), name="comparison"),
    path("overlay/", charts.OverlayView.as_view(), name="overlay"),
    path("overlay/points/", charts.OverlayPointsView.as_view(), name="overlay-points"),
]
_clusters = [
    path("connect/", connect.ConnectView.as_view(), name="connect"),
    path("connect/host/", connect.ConnectHostView.as_view(), name="connect-host"),
    path("presets/", presets.PresetsView.as_view(), name="presets"),
    path("usage/", usage.UsageListView.as_view(), name="usage"),
    path("node-hours/", usage.NodeHoursView.as_view(), name="node-hours"),
]
_user = [
    path("me/", tokens.MeView.as_view(), name="me"),
    path("profile/", profile.ProfileView.as_view(), name="profile"),
    path("notifications/", NoticeViewSet.as_view({"get": "list"}), name="notifications"),
    path("notifications/test/", NoticeViewSet.as_view({"post": "test"}), name="notifications-test"),
    path("notifications/settings/", SubscriptionView.as_view(), name="notifications-settings"),
]

app_name = "api"
urlpatterns = [
    *_experiments,
    *_runs,
    *provenance.urlpatterns,
    *figures.urlpatterns,
    *_comparisons,
    *_clusters,
    *_user,
    path("schema/", SpectacularAPIView.as_view(renderer_classes=_SCHEMA_FORMATS), name="schema"),
    path("", include(router.urls)),
]

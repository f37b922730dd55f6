from django.urls import path, re_path

from experiments.queries.runs import ACTIONS
from portal.api.base import ID
from portal.api.tables import ExperimentRunsViewSet, OverviewView, RunExportViewSet

_EXPERIMENT = f"^experiments/(?P<pk>{ID})"

urlpatterns = [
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
]

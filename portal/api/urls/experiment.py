from django.urls import path, re_path

from experiments.queries.runs import ACTIONS
from portal.api.base import ID
from portal.api.tables import ExperimentRuns, Overview, RunPoints

_EXPERIMENT = f"^experiments/(?P<pk>{ID})"

urlpatterns = [
    path("overview/", Overview.as_view(), name="overview"),
    re_path(
        f"{_EXPERIMENT}/export/$",
        ExperimentRuns.as_view({"get": "export"}),
        name="experiment-export",
    ),
    re_path(
        f"{_EXPERIMENT}/export/points/$",
        ExperimentRuns.as_view({"get": "export_points"}),
        name="experiment-export-points",
    ),
    *(
        re_path(
            f"{_EXPERIMENT}/runs/{verb}/$",
            ExperimentRuns.as_view({"post": verb}),
            name=f"experiment-runs-{verb}",
        )
        for verb in ACTIONS
    ),
    re_path(
        f"^runs/(?P<pk>{ID})/export/$", RunPoints.as_view({"get": "export"}), name="run-export"
    ),
]

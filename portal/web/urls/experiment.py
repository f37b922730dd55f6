from django.urls import path

from experiments.queries.runs import ACTIONS
from experiments.services import actions
from portal.web import bulk_actions, experiment, export, home

_ACTIONS = {
    "cancel": {"needs": "edit", "action": actions.cancel},
    "pause": {"needs": "edit", "action": actions.pause},
    "resume": {"needs": "operate", "action": actions.resume},
    "rerun": {"needs": "operate", "action": actions.rerun_failed},
}

urlpatterns = [
    path("", home.home, name="home"),
    path("experiments/<int:pk>/", experiment.experiment_page, name="experiment"),
    *(
        path(f"experiments/<int:pk>/{name}/", experiment.act, options, name=f"experiment-{name}")
        for name, options in _ACTIONS.items()
    ),
    path("experiments/<int:pk>/extend/", experiment.extend, name="experiment-extend"),
    path(
        "experiments/<int:pk>/objective/", experiment.change_objective, name="experiment-objective"
    ),
    *(
        path(
            f"experiments/<int:pk>/runs/{verb}/",
            bulk_actions.act,
            {"verb": verb},
            name=f"experiment-runs-{verb}",
        )
        for verb in ACTIONS
    ),
    path("experiments/<int:pk>/runs/open/", bulk_actions.open_in, name="experiment-runs-open"),
    path("experiments/<int:pk>/export/", export.runs, name="experiment-export"),
    path("experiments/<int:pk>/export/points/", export.points, name="experiment-export-points"),
    path("runs/<int:pk>/export/", export.run_points, name="run-export"),
]

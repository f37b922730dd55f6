from django.urls import path

from experiments import actions
from experiments.views import experiment, home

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
    path("experiments/<int:pk>/compare/", experiment.compare, name="experiment-compare"),
]

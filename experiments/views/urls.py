from django.urls import path

from experiments import actions
from experiments.views import experiment, home, logs, run, submit, timeline

_ACTIONS = {
    "cancel": {"needs": "edit", "action": actions.cancel},
    "pause": {"needs": "edit", "action": actions.pause},
    "resume": {"needs": "operate", "action": actions.resume},
    "rerun": {"needs": "operate", "action": actions.rerun_failed},
}

urlpatterns = [
    path("", home.home, name="home"),
    path("experiments/new/", submit.submit, name="submit"),
    path("experiments/new/preview/", submit.preview, name="submit-preview"),
    path("experiments/new/sift/", submit.sift, name="submit-sift"),
    path("experiments/<int:pk>/", experiment.experiment_page, name="experiment"),
    *(
        path(f"experiments/<int:pk>/{name}/", experiment.act, options, name=f"experiment-{name}")
        for name, options in _ACTIONS.items()
    ),
    path("experiments/<int:pk>/extend/", experiment.extend, name="experiment-extend"),
    path("experiments/<int:pk>/compare/", experiment.compare, name="experiment-compare"),
    path("runs/<int:pk>/", run.run_page, name="run"),
    path("runs/<int:pk>/cancel/", run.cancel, name="run-cancel"),
    path("runs/<int:pk>/logs/<int:log>/", logs.window, name="run-log"),
    path("runs/<int:pk>/logs/<int:log>/download/", logs.download, name="run-log-download"),
    path("runs/<int:pk>/attempts/<int:number>/timeline/", timeline.raw_file, name="run-timeline"),
]

from django.urls import path

from experiments.views import logs, run, timeline

urlpatterns = [
    path("runs/<int:pk>/", run.run_page, name="run"),
    path("runs/<int:pk>/cancel/", run.cancel, name="run-cancel"),
    path("runs/<int:pk>/logs/<int:log>/", logs.window, name="run-log"),
    path("runs/<int:pk>/logs/<int:log>/download/", logs.download, name="run-log-download"),
    path("runs/<int:pk>/attempts/<int:number>/timeline/", timeline.raw_file, name="run-timeline"),
]

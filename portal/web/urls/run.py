from django.urls import path

from portal.web import files, logs, run

urlpatterns = [
    path("runs/<int:pk>/", run.run_page, name="run"),
    path("runs/<int:pk>/cancel/", run.cancel, name="run-cancel"),
    path("runs/<int:pk>/rerun/", run.rerun, name="run-rerun"),
    path("runs/<int:pk>/logs/<int:log>/", logs.window, name="run-log"),
    path("runs/<int:pk>/logs/<int:log>/download/", logs.download, name="run-log-download"),
    path("runs/<int:pk>/logs/search/", logs.search, name="run-log-search"),
    path("runs/<int:pk>/files/", files.section, name="run-files"),
    path("runs/<int:pk>/files/<int:fetch>/", files.download, name="run-file"),
]

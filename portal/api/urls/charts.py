from django.urls import path

from portal.api import analysis, charts

urlpatterns = [
    path("runs/<int:pk>/charts/", charts.RunCharts.as_view(), name="run-charts"),
    path("runs/<int:pk>/charts/points/", charts.RunPoints.as_view(), name="run-points"),
    path("overlay/", charts.Overlay.as_view(), name="overlay"),
    path("overlay/points/", charts.OverlayPoints.as_view(), name="overlay-points"),
    path("experiments/<int:pk>/analysis/", analysis.Analysis.as_view(), name="analysis"),
    path("comparison/", analysis.Comparison.as_view(), name="comparison"),
]

from django.urls import path

from portal.api import analysis, charts

urlpatterns = [
    path("runs/<int:pk>/charts/", charts.RunChartsView.as_view(), name="run-charts"),
    path("runs/<int:pk>/charts/points/", charts.RunChartPointsView.as_view(), name="run-points"),
    path("overlay/", charts.OverlayView.as_view(), name="overlay"),
    path("overlay/points/", charts.OverlayPointsView.as_view(), name="overlay-points"),
    path("experiments/<int:pk>/analysis/", analysis.AnalysisView.as_view(), name="analysis"),
    path("comparison/", analysis.ComparisonView.as_view(), name="comparison"),
]

from django.urls import path

from experiments.views import compare, plotly

urlpatterns = [
    path("compare/", compare.compare_page, name="compare"),
    path("plotly/<str:version>/plotly.min.js", plotly.script, name="plotly"),
]

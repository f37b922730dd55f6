from django.urls import path

from portal.web import compare, plotly

urlpatterns = [
    path("compare/", compare.compare_page, name="compare"),
    path("plotly/<str:version>/plotly.min.js", plotly.script, name="plotly"),
]

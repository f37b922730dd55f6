from django.urls import path
from django.views.generic import TemplateView

page = TemplateView.as_view(template_name="base.html")

urlpatterns = [
    path("", page, name="home"),
    path("experiments/new/", page, name="submit"),
    path("experiments/<int:pk>/", page, name="experiment"),
    path("runs/<int:pk>/", page, name="run"),
]

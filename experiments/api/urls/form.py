from django.urls import path
from rest_framework import routers

from experiments.api import clones, templates

router = routers.SimpleRouter()
router.register("templates", templates.Templates, "template")

urlpatterns = [
    path("experiments/<int:pk>/clone/", clones.Clone.as_view(), name="experiment-clone"),
    *router.urls,
]

from django.urls import path
from rest_framework import routers

from portal.api import clones, saved_templates

router = routers.SimpleRouter()
router.register("templates", saved_templates.TemplateViewSet, "template")

urlpatterns = [
    path("experiments/<int:pk>/clone/", clones.CloneView.as_view(), name="experiment-clone"),
    *router.urls,
]

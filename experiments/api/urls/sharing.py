from django.urls import path, re_path
from rest_framework import routers

from experiments.api import annotating, profile, projects
from experiments.api.base import ID

router = routers.SimpleRouter()
router.register("projects", projects.Projects, "project")

urlpatterns = [
    path("profile/", profile.OwnProfile.as_view(), name="profile"),
    re_path(
        f"^experiments/(?P<pk>{ID})/deletion/$",
        annotating.Deletion.as_view(),
        name="experiment-deletion",
    ),
    *router.urls,
]

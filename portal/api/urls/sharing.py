from django.urls import path, re_path
from rest_framework import routers

from portal.api import profile, projects, updates
from portal.api.base import ID

router = routers.SimpleRouter()
router.register("projects", projects.ProjectViewSet, "project")

urlpatterns = [
    path("profile/", profile.ProfileView.as_view(), name="profile"),
    re_path(
        f"^experiments/(?P<pk>{ID})/deletion/$",
        updates.DeletionView.as_view(),
        name="experiment-deletion",
    ),
    *router.urls,
]

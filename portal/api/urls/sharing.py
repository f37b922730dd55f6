from django.urls import path, re_path
from rest_framework import routers

from portal.api import profile, projects, updates
from portal.api.base import ID

router = routers.SimpleRouter()
router.register("projects", projects.Projects, "project")

urlpatterns = [
    path("profile/", profile.OwnProfile.as_view(), name="profile"),
    re_path(
        f"^experiments/(?P<pk>{ID})/deletion/$",
        updates.Deletion.as_view(),
        name="experiment-deletion",
    ),
    *router.urls,
]

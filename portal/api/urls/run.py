from django.urls import re_path

from portal.api.base import ID
from portal.api.files import RunFileViewSet

_RUN = f"^runs/(?P<pk>{ID})"

urlpatterns = [
    re_path(f"{_RUN}/files/$", RunFileViewSet.as_view({"post": "list_files"}), name="run-files"),
    re_path(f"{_RUN}/downloads/$", RunFileViewSet.as_view({"post": "fetch"}), name="run-downloads"),
    re_path(
        f"{_RUN}/downloads/(?P<fetch>{ID})/$",
        RunFileViewSet.as_view({"get": "content"}),
        name="run-download",
    ),
    re_path(
        f"{_RUN}/logs/search/$", RunFileViewSet.as_view({"get": "search_logs"}), name="run-search"
    ),
]

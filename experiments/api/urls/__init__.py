from django.urls import include, path, re_path
from drf_spectacular.renderers import OpenApiJsonRenderer, OpenApiYamlRenderer
from drf_spectacular.views import SpectacularAPIView
from rest_framework import exceptions, routers, views
from rest_framework.request import Request

from experiments.api import experiments, formats, jobs, places, runs, uploads

_AREAS = ("experiment", "form", "run", "charts", "sharing", "notices")
_SCHEMA_FORMATS = [formats.JSONRenderer, OpenApiJsonRenderer, OpenApiYamlRenderer]


class NoRoute(views.APIView):
    schema = None

    def http_method_not_allowed(self, request: Request) -> None:  # type: ignore[override]
        raise exceptions.NotFound("There is no such route. /api/v1/schema/ lists them all.")


router = routers.DefaultRouter()
router.include_format_suffixes = False
router.register("experiments", experiments.Experiments, "experiment")
router.register("runs", runs.Runs, "run")
router.register("jobs", jobs.Jobs, "job")
router.register("clusters", places.Clusters, "cluster")
router.register("accounts", places.Accounts, "account")
router.register("projects", places.Projects, "project")

app_name = "api"
urlpatterns = [
    path("uploads/", uploads.Uploads.as_view(), name="uploads"),
    path("schema/", SpectacularAPIView.as_view(renderer_classes=_SCHEMA_FORMATS), name="schema"),
    *(path("", include(f"{__name__}.{area}")) for area in _AREAS),
    path("", include(router.urls)),
    re_path(r"^.*/$", NoRoute.as_view()),
]

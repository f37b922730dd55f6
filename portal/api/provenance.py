"""/runs/{id}/provenance/ and /experiments/{id}/code/"""

from typing import Any

from django.db.models import QuerySet
from django.http.response import HttpResponseBase
from django.urls import re_path
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import exceptions, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from experiments.files import code_copies, code_downloads, frozen_code
from experiments.models import Experiment, Run
from experiments.queries import provenance
from portal.api.base import ID, BaseViewSet, validated
from portal.api.requests import RequestSerializer, accepted
from portal.api.timelines import AttemptQuerySerializer
from portal.users.authentication import is_read_only

_BYTES = {(200, "application/octet-stream"): OpenApiTypes.BINARY}


def _text(source: str, help_text: str = "") -> serializers.CharField:
    return serializers.CharField(source=source, allow_null=True, help_text=help_text)


class PythonSerializer(serializers.Serializer[Any]):
    executable = serializers.CharField()
    version = serializers.CharField()


class PythonWithPackagesSerializer(PythonSerializer):
    packages = serializers.DictField(child=serializers.CharField())


class GPUKindSerializer(serializers.Serializer[Any]):
    model = serializers.CharField()
    driver = serializers.CharField()
    hosts = serializers.ListField(child=serializers.CharField())


class ProvenanceSerializer(serializers.Serializer[Any]):
    """What is not known is null or empty."""

    attempt = serializers.IntegerField(source="attempt.number", allow_null=True)
    code_hash = serializers.CharField(allow_null=True, help_text="Of the code's content.")
    commit = _text("checkout.commit")
    branch = _text("checkout.branch")
    remote = _text("checkout.remote", "The URL of `origin`, without credentials.")
    diff = _text("checkout.diff", "What was not committed, untracked files included.")
    outside_scripts = serializers.ListField(
        source="environment.outside_scripts",
        child=serializers.CharField(),
        help_text="Python scripts that it ran, and that are no part of the frozen code.",
    )
    python = PythonSerializer(
        source="environment.python", allow_null=True, help_text="The one that ran longest."
    )
    packages = serializers.DictField(
        source="environment.packages", child=serializers.CharField(), help_text="Of `python`."
    )
    other_pythons = PythonWithPackagesSerializer(source="environment.other_pythons", many=True)
    modules = serializers.ListField(source="environment.modules", child=serializers.CharField())
    image = _text("environment.image")
    image_bytes = serializers.IntegerField(source="environment.image_bytes", allow_null=True)
    image_changed_at = serializers.DateTimeField(
        source="environment.image_changed_at", allow_null=True
    )
    hosts = serializers.ListField(child=serializers.CharField())
    gpus = GPUKindSerializer(source="environment.gpus", many=True)


class CodeFileSerializer(serializers.Serializer[Any]):
    path = serializers.CharField()
    size = serializers.IntegerField(allow_null=True, help_text="Null if the portal has no copy.")
    link = serializers.CharField(help_text="A symbolic link's target.")
    withheld = serializers.BooleanField(source="is_withheld", help_text="A file of credentials.")


class CodeSerializer(serializers.Serializer[Any]):
    code_hash = serializers.CharField(allow_null=True)
    files = CodeFileSerializer(many=True)
    complete = serializers.BooleanField(help_text="Whether the archive can be downloaded.")
    reason = serializers.CharField(help_text="Why there are no `files`.")
    fetchable = serializers.BooleanField(help_text="Whether a POST of yours can complete it.")


class CodePathSerializer(serializers.Serializer[Any]):
    path = serializers.CharField(trim_whitespace=False, help_text="As it is listed.")


class ProvenanceViewSet(BaseViewSet[Run]):
    def get_queryset(self) -> QuerySet[Run]:
        return Run.objects.restrict(self.user).select_related("experiment__upload")

    @extend_schema(parameters=[AttemptQuerySerializer], responses=ProvenanceSerializer)
    def provenance(self, request: Request, pk: str) -> Response:
        """Exactly what the run ran: its code, packages, modules, image, hosts and GPUs."""
        run = self.get_object()
        started = run.attempts.exclude(started_at=None)
        number = validated(AttemptQuerySerializer, request.query_params).get("attempt")
        attempt = (started.filter(number=number) if number else started).last()
        if number and not attempt:
            raise exceptions.NotFound("No such attempt has started.")
        return Response(ProvenanceSerializer(provenance.of_run(run, attempt)).data)


class CodeViewSet(BaseViewSet[Experiment]):
    def get_queryset(self) -> QuerySet[Experiment]:
        return Experiment.objects.restrict(self.user).select_related("upload")

    @extend_schema(responses=CodeSerializer)
    def files(self, request: Request, pk: str) -> Response:
        """The files of the experiment's frozen code."""
        experiment = self.get_object()
        files = frozen_code.listing(experiment)
        found = {
            "code_hash": frozen_code.code_hash(experiment) or None,
            "files": list((files or {}).values()),
            "complete": files is not None and not any(it.is_missing for it in files.values()),
            "reason": frozen_code.why_no_listing(experiment) if files is None else "",
            "fetchable": self._may_operate(experiment) and code_copies.can_fetch(experiment),
        }
        return Response(CodeSerializer(found).data)

    @extend_schema(request=None, responses={202: RequestSerializer})
    def fetch(self, request: Request, pk: str) -> Response:
        """Have the worker fetch the files that the portal has no copy of."""
        return accepted(request, code_copies.start(self.get_permitted_object("operate")))

    @extend_schema(parameters=[CodePathSerializer], responses=_BYTES)
    def file(self, request: Request, pk: str) -> HttpResponseBase:
        """One file. Credentials are masked for all but the submitter."""
        experiment, query = self.get_object(), validated(CodePathSerializer, request.query_params)
        return code_downloads.file(
            experiment, query["path"], is_exact=self._may_operate(experiment)
        )

    @extend_schema(responses=_BYTES)
    def archive(self, request: Request, pk: str) -> HttpResponseBase:
        """All of it as a gzip tar. Credentials are masked for all but the submitter."""
        experiment = self.get_object()
        return code_downloads.archive(experiment, is_exact=self._may_operate(experiment))

    def _may_operate(self, experiment: Experiment) -> bool:
        """Also whether they get the code's credentials, as for `env` values."""
        own = Experiment.objects.restrict(self.user, "operate").filter(pk=experiment.pk)
        return not is_read_only(self.request) and own.exists()


_CODE = f"^experiments/(?P<pk>{ID})/code/"

urlpatterns = [
    re_path(
        f"^runs/(?P<pk>{ID})/provenance/$",
        ProvenanceViewSet.as_view({"get": "provenance"}),
        name="run-provenance",
    ),
    re_path(
        f"{_CODE}$", CodeViewSet.as_view({"get": "files", "post": "fetch"}), name="experiment-code"
    ),
    re_path(f"{_CODE}file/$", CodeViewSet.as_view({"get": "file"}), name="experiment-code-file"),
    re_path(
        f"{_CODE}archive/$", CodeViewSet.as_view({"get": "archive"}), name="experiment-code-archive"
    ),
]

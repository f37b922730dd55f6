"""/runs/{id}/files/, /downloads/ and /logs/search/"""

from typing import Any

from django.db.models import QuerySet
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from experiments.files import downloads, listings, log_search, remote_paths
from experiments.files.logs import of_run
from experiments.models import Run
from portal.api.base import BaseViewSet, StrictSerializer, validated
from portal.api.requests import RequestSerializer, accepted


class ListingSerializer(StrictSerializer):
    match = serializers.CharField(
        max_length=listings.MAX_MATCH, default="", allow_blank=True, help_text="Text in the path."
    )


class DownloadSerializer(StrictSerializer):
    path = serializers.CharField(trim_whitespace=False, help_text="As it is listed.")

    def validate_path(self, path: str) -> str:
        try:
            return remote_paths.check_path(path)
        except ValueError as error:
            raise serializers.ValidationError(str(error)) from None


class LogQuerySerializer(serializers.Serializer[Any]):
    q = serializers.CharField(max_length=log_search.MAX_TEXT, trim_whitespace=False)


class HitSerializer(serializers.Serializer[Any]):
    log = serializers.IntegerField(source="log.pk")
    rank = serializers.IntegerField(source="log.rank", allow_null=True)
    line = serializers.IntegerField(allow_null=True, help_text="Null after a gap in the log.")
    offset = serializers.IntegerField(help_text="Of the line's first byte, for reading the log.")
    text = serializers.CharField()
    before = serializers.ListField(child=serializers.CharField(allow_blank=True))
    after = serializers.ListField(child=serializers.CharField(allow_blank=True))


class FoundSerializer(serializers.Serializer[Any]):
    hits = HitSerializer(many=True)
    complete = serializers.BooleanField()
    reason = serializers.CharField(help_text="Why it is not complete.")


class RunFileViewSet(BaseViewSet[Run]):
    def get_queryset(self) -> QuerySet[Run]:
        return Run.objects.restrict(self.user)

    @extend_schema(request=ListingSerializer, responses={202: RequestSerializer})
    def list_files(self, request: Request, pk: str) -> Response:
        """Have the worker list the run's files. The result has `files` and `complete`."""
        run = self.get_permitted_object("operate")
        return accepted(request, listings.start(run, **validated(ListingSerializer, request.data)))

    @extend_schema(request=DownloadSerializer, responses={202: RequestSerializer})
    def fetch(self, request: Request, pk: str) -> Response:
        """Have the worker fetch a file. Of one that is too big, the result has an `rsync` line."""
        run = self.get_permitted_object("operate")
        return accepted(
            request, downloads.start(run, **validated(DownloadSerializer, request.data))
        )

    @extend_schema(
        parameters=[OpenApiParameter("fetch", int, OpenApiParameter.PATH)],
        responses={(200, "application/octet-stream"): OpenApiTypes.BINARY},
    )
    def content(self, request: Request, pk: str, fetch: str) -> HttpResponseBase:
        """The file, once the request with this id is done."""
        own = downloads.of_run(self.get_permitted_object("operate"))
        return downloads.attachment(get_object_or_404(own, pk=fetch))

    @extend_schema(parameters=[LogQuerySerializer], responses=FoundSerializer)
    def search_logs(self, request: Request, pk: str) -> Response:
        """The lines of the run's logs that hold some text, in any letter case."""
        run, query = self.get_object(), validated(LogQuerySerializer, request.query_params)
        found = log_search.search_run(run, of_run(run), query["q"])
        return Response(FoundSerializer(found).data)

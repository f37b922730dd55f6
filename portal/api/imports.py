"""/imports/"""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from experiments.services.importing import archive, cluster
from portal.api.base import BaseAPIView, StrictSerializer, validated
from portal.api.requests import RequestSerializer, accepted


class ImportOptionsSerializer(StrictSerializer):
    name = serializers.CharField(
        default="", allow_blank=True, help_text="By default, the folder's."
    )
    project = serializers.CharField(default="", allow_blank=True)


class ClusterImportSerializer(ImportOptionsSerializer):
    cluster = serializers.CharField()
    glob = serializers.CharField(help_text="A folder or a pattern, absolute or from your home.")


class ArchiveImportSerializer(ImportOptionsSerializer):
    file = serializers.FileField(help_text="A tar or zip.")
    machine = serializers.CharField(
        default="",
        max_length=255,
        help_text="Where it is from, if its names are absolute paths there without the first `/`.",
    )
    folders = serializers.CharField(
        default="", help_text="Folders in the archive, one on a line. By default, all of it."
    )
    each = serializers.BooleanField(default=False, help_text="Each of `folders` is one run.")


class ImportedSerializer(serializers.Serializer[Any]):
    experiment = serializers.IntegerField(help_text="It is `finished` once the files are read.")
    added = serializers.IntegerField(help_text="New runs.")
    updated = serializers.IntegerField(help_text="Runs whose folders have changed.")


class ClusterImportView(BaseAPIView):
    @extend_schema(request=ClusterImportSerializer, responses={202: RequestSerializer})
    def post(self, request: Request) -> Response:
        """Import folders on a cluster. The result has `experiment`, `added` and `updated`."""
        given = validated(ClusterImportSerializer, request.data)
        return accepted(request, cluster.start(self.user, **given))


class ArchiveImportView(BaseAPIView):
    slow_actions = ("post",)  # a repeat finds nothing new

    @extend_schema(
        request={"multipart/form-data": ArchiveImportSerializer}, responses=ImportedSerializer
    )
    def post(self, request: Request) -> Response:
        """Import the folders in a tar or zip."""
        given = validated(ArchiveImportSerializer, request.data)
        file, tops = given.pop("file").file, given.pop("folders").splitlines()
        return Response(archive.store(self.user, file, tops=tops, **given).to_json())

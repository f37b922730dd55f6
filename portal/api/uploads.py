"""/uploads/"""

import tempfile
from contextlib import ExitStack
from functools import cached_property, partial
from typing import IO, Any

from django.core.exceptions import RequestDataTooBig
from django.http import HttpResponseBase
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import parsers, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from experiments.files import uploads
from experiments.models import Upload
from experiments.spec import SpecError
from experiments.spec.bundle import repack_archive
from portal.api.base import BaseAPIView, validated
from portal.api.idempotency import digest


class UploadSerializer(serializers.ModelSerializer[Upload]):
    left_out = serializers.ListField(
        child=serializers.CharField(), help_text="Ignored files, and folders, which end in `/`."
    )

    class Meta:
        model = Upload
        fields = ["id", "files", "size", "content_hash", "left_out", "created_at"]


class ArchiveSerializer(serializers.Serializer[Any]):
    file = serializers.FileField()


class UploadQuerySerializer(serializers.Serializer[Any]):
    as_is = serializers.BooleanField(
        default=False, help_text="Keep every file: also `.env`, and what `.gitignore` names."
    )


class UploadView(BaseAPIView):
    parser_classes = [parsers.MultiPartParser]
    slow_actions = ("post",)  # a repeat stores a second copy, which is removed as unused

    @extend_schema(
        parameters=[UploadQuerySerializer],
        request={
            "multipart/form-data": ArchiveSerializer,
            "application/octet-stream": OpenApiTypes.BINARY,
        },
        responses={201: UploadSerializer},
    )
    def post(self, request: Request) -> Response:
        """Store a tar or zip of code. Its id goes into an experiment's `code.upload`."""
        as_is = validated(UploadQuerySerializer, request.query_params)["as_is"]
        pack = partial(repack_archive, *self._archive, drop_top=False, as_is=as_is)
        return Response(UploadSerializer(uploads.store(self.user, pack)).data, 201)

    def dispatch(self, *args: Any, **kwargs: Any) -> HttpResponseBase:
        with ExitStack() as self._files:
            return super().dispatch(*args, **kwargs)

    def body_digests(self, request: Request) -> list[str]:
        return [digest(self._archive[0])]

    @cached_property
    def _archive(self) -> tuple[IO[bytes], str]:
        request = self.request
        length = request.headers.get("Content-Length", "")
        if length.isdecimal() and int(length) > uploads.MAX_BODY_BYTES:
            raise RequestDataTooBig
        if request.content_type.lower().startswith("multipart/"):
            file = validated(ArchiveSerializer, request.data)["file"]
            return file.file, file.name
        copy = self._files.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        while data := request.read(2**20):
            copy.write(data)
        if not copy.tell():
            cause = "send a tar or zip as the body, with a Content-Length, or as the field `file`"
            raise SpecError.at("file", cause)
        copy.seek(0)
        return copy, "the upload"

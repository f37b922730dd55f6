"""/uploads/"""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, Any, cast

from django.contrib.auth.models import User
from django.core.exceptions import RequestDataTooBig
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import parsers, serializers, views
from rest_framework.request import Request
from rest_framework.response import Response

from experiments import uploads
from experiments.api.base import checked
from experiments.models import Upload
from experiments.spec import SpecError
from experiments.spec.bundle import MAX_CODE_BYTES, repack_archive

MAX_BODY_BYTES = 2 * MAX_CODE_BYTES  # leaves room for a plain tar's headers


class UploadSerializer(serializers.ModelSerializer[Upload]):
    class Meta:
        model = Upload
        fields = ["id", "files", "size", "created_at"]


class ArchiveSerializer(serializers.Serializer[Any]):
    file = serializers.FileField()


class Uploads(views.APIView):
    parser_classes = [parsers.MultiPartParser]

    @extend_schema(
        request={
            "multipart/form-data": ArchiveSerializer,
            "application/octet-stream": OpenApiTypes.BINARY,
        },
        responses={201: UploadSerializer},
    )
    def post(self, request: Request) -> Response:
        """Store a tar or zip of code. Its id goes into an experiment's `code.upload`."""
        length = request.headers.get("Content-Length", "")
        if length.isdecimal() and int(length) > MAX_BODY_BYTES:
            raise RequestDataTooBig
        with _archive(request) as (archive, name):
            pack = partial(repack_archive, archive, name, drop_top=False)
            upload = uploads.store(cast(User, request.user), pack)
        return Response(UploadSerializer(upload).data, 201)


@contextmanager
def _archive(request: Request) -> Iterator[tuple[IO[bytes], str]]:
    if request.content_type.lower().startswith("multipart/"):
        file = checked(ArchiveSerializer, request.data)["file"]
        yield file.file, file.name
        return
    with tempfile.TemporaryFile() as copy:
        while data := request.read(2**20):
            copy.write(data)
        if not copy.tell():
            cause = "send a tar or zip as the body, with a Content-Length, or as the field `file`"
            raise SpecError.at("file", cause)
        yield copy, "the upload"

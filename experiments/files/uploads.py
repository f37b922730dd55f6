"""Storing uploaded code in the file store."""

import tempfile
import uuid
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from typing import IO

from django.contrib.auth.models import User
from django.core.exceptions import RequestDataTooBig
from django.core.files import File
from django.core.files.uploadhandler import FileUploadHandler
from django.db.models import Q
from django.utils import timezone

from experiments.models import Experiment, Template, Upload
from experiments.spec import content
from experiments.spec.archives import DAMAGE
from experiments.spec.bundle import MAX_CODE_BYTES, BundleInfo

UNUSED_KEPT_FOR = timedelta(days=7)
MAX_BODY_BYTES = 2 * MAX_CODE_BYTES  # leaves room for a plain tar's headers


class SizeLimitUploadHandler(FileUploadHandler):
    """Refuses a form that is too large before any of it is written to a temporary file."""

    def handle_raw_input(
        self, input_data: object, META: object, length: int, *rest: object
    ) -> None:
        if length > MAX_BODY_BYTES:
            raise RequestDataTooBig

    def receive_data_chunk(self, raw_data: bytes, start: int) -> bytes:
        return raw_data

    def file_complete(self, file_size: int) -> None:
        return None


def store(user: User, pack: Callable[[IO[bytes]], BundleInfo]) -> Upload:
    """`pack` writes the archive. If it raises `SpecError`, nothing is kept."""
    with tempfile.TemporaryFile() as archive:
        info = pack(archive)
        upload = Upload(user=user, files=info.files, size=info.size)
        upload.left_out = list(info.left_out)
        archive.seek(0)
        upload.content_hash = content.content_hash(archive)
        upload.archive.save(f"{upload.id}.tar.gz", File(archive))
    return upload


def content_hash(upload: Upload) -> str:
    """An upload that was stored without one is read once. Empty if its archive is lost."""
    if not upload.content_hash:
        with suppress(OSError, *DAMAGE), upload.archive.open("rb") as archive:
            upload.content_hash = content.content_hash(archive)
            upload.save(update_fields=["content_hash"])
    return upload.content_hash


def find(user: User, key: str) -> Upload | None:
    """The user's own, or the code of an experiment or a template that they may see."""
    cloned = Q(pk__in=Experiment.objects.restrict(user).values("upload"))
    saved = Q(pk__in=Template.objects.restrict(user).values("upload"))
    try:
        return Upload.objects.filter(Q(user=user) | cloned | saved, pk=uuid.UUID(key)).first()
    except ValueError:
        return None


def remove_unused() -> None:
    old = Upload.objects.filter(created_at__lt=timezone.now() - UNUSED_KEPT_FOR)
    for upload in old.filter(experiment=None, template=None):
        archive = upload.archive
        upload.delete()  # first, as the database refuses this if an experiment has just taken it
        archive.delete(save=False)

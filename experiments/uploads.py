"""Keeping uploaded code in the file store."""

import tempfile
from collections.abc import Callable
from typing import IO

from django.contrib.auth.models import User
from django.core.files import File

from experiments.models import Upload
from experiments.spec.bundle import BundleInfo


def store(user: User, pack: Callable[[IO[bytes]], BundleInfo]) -> Upload:
    """`pack` writes the archive. If it raises `SpecError`, nothing is kept."""
    with tempfile.TemporaryFile() as archive:
        info = pack(archive)
        upload = Upload(user=user, files=info.files, size=info.size)
        upload.archive.save(f"{upload.id}.tar.gz", File(archive))
    return upload

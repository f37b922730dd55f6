"""Uploaded results, and the rows of imported databases, which wait in the file store to be read.

Their names there are hashes, so no name from an upload becomes a path on the portal's disk.
"""

import hashlib
import posixpath
import shutil
from pathlib import Path

from django.core.files.storage import default_storage

from experiments.models import Job


def location(job: Job, path: str) -> Path:
    """`path` is absolute, or below the run's folder."""
    return _folder(job) / stored_name(posixpath.join(job.work_directory, path))


def stored_name(path: str) -> str:
    return hashlib.sha256(path.encode()).hexdigest()


def keep(job: Job, path: str, staged: Path) -> None:
    _folder(job).mkdir(mode=0o700, parents=True, exist_ok=True)
    shutil.move(staged, location(job, path))


def write(job: Job, path: str, content: bytes) -> None:
    _folder(job).mkdir(mode=0o700, parents=True, exist_ok=True)
    location(job, path).write_bytes(content)


def remove(job: Job) -> None:
    shutil.rmtree(_folder(job), ignore_errors=True)


def _folder(job: Job) -> Path:
    """Beside the job's streams, so that it goes with them if the experiment is deleted."""
    return Path(default_storage.path(f"streams/{job.token}/uploaded"))

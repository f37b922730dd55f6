"""Fetching one of a run's files into the file store, where its copy stays for a day."""

import contextlib
import os
import tempfile
import time
from datetime import timedelta
from pathlib import Path
from typing import Any

from django.core.files.storage import default_storage
from django.db.models import QuerySet
from django.http import FileResponse

from clusters.models import Request
from clusters.worker import requests
from clusters.worker.requests import RequestError
from experiments.errors import ActionError
from experiments.files import remote_paths
from experiments.models import Run

KIND = "download"
MAX_BYTES = 256 * 2**20
MAX_KEPT_BYTES = 4 * 2**30  # of all copies; the oldest are deleted first
PIECE = 8 * 2**20
KEPT_FOR = timedelta(days=1)


def start(run: Run, path: str) -> Request:
    """Raises `ValueError` for a bad path."""
    return remote_paths.create_request(run, KIND, path=remote_paths.check_path(path))


def of_run(run: Run) -> QuerySet[Request]:
    return remote_paths.requests_for(run, KIND)


def local_copy(request: Request) -> Path | None:
    name = request.result.get("copy")
    return _folder() / name if name and (_folder() / name).exists() else None


def attachment(request: Request) -> FileResponse:
    """The copy, in a form that no browser displays."""
    with contextlib.suppress(FileNotFoundError):
        if copy := local_copy(request):
            name = request.arguments["path"].rpartition("/")[2]
            name = "".join(it if it.isprintable() else "_" for it in name)
            kind = "application/octet-stream"
            return FileResponse(
                copy.open("rb"), as_attachment=True, filename=name, content_type=kind
            )
    raise ActionError("The portal has no copy of this file. Fetch it first.")


def remove_old() -> None:
    copies = []
    for path in _folder().glob("*"):
        with contextlib.suppress(FileNotFoundError):  # another worker was quicker
            copies.append((path.stat(), path))
    kept = 0
    for stat, path in sorted(copies, key=lambda copy: -copy[0].st_mtime):
        kept += stat.st_size
        if kept > MAX_KEPT_BYTES or stat.st_mtime < time.time() - KEPT_FOR.total_seconds():
            path.unlink(missing_ok=True)


def fetch(request: Request) -> dict[str, Any]:
    run = remote_paths.run_of(request)
    # A file that still grows is fetched up to the size that it had at first.
    size, piece = _piece(request, run, 0, PIECE)
    if size > MAX_BYTES:
        return {"size": size, "rsync": remote_paths.rsync_line(run, request.arguments["path"])}
    remove_old()
    # Deleting an experiment removes the copies that are named after one of its jobs' tokens.
    name = f"{run.attempts.values_list('job__token', flat=True).last()}-{request.pk}"
    _folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=_folder()) as draft:
        draft.write(piece[:size])
        while (done := draft.tell()) < size:
            requests.report_progress(request, {"size": size, "done": done})
            _, piece = _piece(request, run, done, min(PIECE, size - done))
            if not piece:
                raise RequestError("The file changed while it was being fetched. Try again.")
            draft.write(piece)
        draft.flush()
        (_folder() / name).unlink(missing_ok=True)  # left by a portal that has been restored since
        os.link(draft.name, _folder() / name)
    return {"size": size, "done": size, "copy": name}


def _piece(request: Request, run: Run, skip: int, count: int) -> tuple[int, bytes]:
    path = request.arguments["path"]
    folder, _, name = path.rpartition("/")
    words = ["read_piece", name, str(skip), str(count), str(MAX_BYTES)]
    result = remote_paths.call(request, run, folder, words, PIECE)
    size, _, data = result.stdout.partition(b"\n")
    if result.exit_code or not size.isdigit() or len(size) > 18:
        raise RequestError(
            f"{remote_paths.full_path(run, path)} cannot be fetched: {result.error_text}."
        )
    return int(size), data[:count]


def _folder() -> Path:
    return Path(default_storage.path("downloads"))


requests.register(KIND, fetch, timedelta(minutes=30))

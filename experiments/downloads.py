"""Fetching an attempt's raw Horovod timeline into the file store, for its submitter."""

import contextlib
import os
import tempfile
import time
from datetime import timedelta
from pathlib import Path
from typing import Any

from django.core.files.storage import default_storage

from clusters import requests, shell
from clusters.models import Cluster, Request
from clusters.requests import RequestError
from experiments import layout
from experiments.models import Attempt

KIND = "timeline"
MAX_BYTES = 256 * 2**20
PIECE = 8 * 2**20
KEPT_FOR = timedelta(days=1)

# Prints the size on a line, then the piece. A job could have put a link anywhere below the
# experiment's directory, so the shell enters the folder first and then checks where it is.
_SCRIPT = """\
refuse() { echo "$1" >&2; exit 1; }
cd -P -- "$top" 2>/dev/null && top=$PWD && cd -P -- "./$folder" 2>/dev/null ||
  refuse "its directory is gone"
[[ $PWD == "$top/$folder" && ! -L $name ]] || refuse "its path holds a link"
[[ -e $name ]] || refuse "it does not exist"
[[ -f $name ]] || refuse "it is not a regular file"
size=$(stat -c %s -- "$name") || exit
echo "$size"
((size > most)) ||
  dd if="$name" bs=1M iflag=skip_bytes,count_bytes,nofollow,nonblock skip="$skip" count="$count"
"""


def start(attempt: Attempt) -> Request:
    """The caller checks that the submitter is asking."""
    return requests.create(attempt.job.experiment.account, KIND, {"attempt": attempt.pk})


def latest_request(attempt: Attempt) -> Request | None:
    own = Request.objects.filter(account=attempt.job.experiment.account_id, kind=KIND)
    return own.filter(arguments__attempt=attempt.pk).last()


def copy_of(attempt: Attempt) -> Path:
    return _folder() / f"{attempt.job.token}-{attempt.pk}"


def rsync_line(attempt: Attempt) -> str:
    account, path = attempt.job.experiment.account, _remote_path(attempt)
    cluster = account.cluster
    if cluster.transport == Cluster.Transport.LOCAL:
        return shell.join(["rsync", "-P", path, "."])
    ssh = ["-p", str(cluster.port)] if cluster.port != 22 else []
    if cluster.jump_host:
        ssh += ["-J", f"{account.username}@{_bracketed(cluster.jump_host)}:{cluster.jump_port}"]
    options = ["-e", " ".join(["ssh", *ssh])] if ssh else []
    source = f"{account.username}@{_bracketed(cluster.host)}:{path}"
    return shell.join(["rsync", "-zPs", *options, source, "."])


def remove_old() -> None:
    for path in _folder().glob("*"):
        with contextlib.suppress(FileNotFoundError):  # another worker was quicker
            if path.stat().st_mtime < time.time() - KEPT_FOR.total_seconds():
                path.unlink()


def fetch(request: Request) -> dict[str, Any]:
    own = Attempt.objects.restrict(request.user, "operate")
    attempt = own.filter(pk=request.arguments["attempt"]).first()
    if attempt is None:
        raise RequestError("The run no longer exists.")
    copy = copy_of(attempt)
    copy.unlink(missing_ok=True)
    copy.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    # A file that still grows is fetched up to the size that it had at first.
    size, piece = _piece(request, attempt, 0, PIECE)
    if size > MAX_BYTES:
        return {"size": size, "too_big": True}
    with tempfile.NamedTemporaryFile(dir=copy.parent) as draft:
        draft.write(piece[:size])
        while (done := draft.tell()) < size:
            requests.report(request, {"size": size, "done": done})
            _, piece = _piece(request, attempt, done, min(PIECE, size - done))
            if not piece:
                raise RequestError("The timeline changed while it was being fetched. Try again.")
            draft.write(piece)
        draft.flush()
        os.link(draft.name, copy)
    return {"size": size}


def _piece(request: Request, attempt: Attempt, skip: int, count: int) -> tuple[int, bytes]:
    path, top = _remote_path(attempt), attempt.job.experiment.directory
    folder, _, name = path.removeprefix(f"{top}/").rpartition("/")
    place = f"top={shell.quote(top)} folder={shell.quote(folder)} name={shell.quote(name)}"
    script = f"{place} skip={skip} count={count} most={MAX_BYTES}\n{_SCRIPT}"
    result = shell.run(requests.transport(request), script, timeout=120, cap=PIECE + 2**20)
    size, _, data = result.stdout.partition(b"\n")
    if result.exit_code or not size.isdigit() or len(size) > 18:
        raise RequestError(f"{path} cannot be fetched: {result.complaint}.")
    return int(size), data[:count]


def _remote_path(attempt: Attempt) -> str:
    return f"{attempt.directory}/{layout.TIMELINE}"


def _bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host else host


def _folder() -> Path:
    return Path(default_storage.path("downloads"))


requests.register(KIND, fetch, timedelta(minutes=30))

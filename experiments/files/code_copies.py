"""Storing a copy of code that was frozen on the cluster, so that a project's members can read it.

The command that freezes it also sends what fits in `FIRST_BYTES`. The submitter can have the rest
fetched. Files of credentials are never kept.
"""

import gzip
import hashlib
import json
import logging
import re
import secrets
import tarfile
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import timedelta
from io import BytesIO
from pathlib import Path
from typing import IO, Any

from django.core.files.storage import default_storage

from clusters import shell
from clusters.models import Request
from clusters.worker import requests
from clusters.worker.requests import RequestError
from experiments import remote
from experiments.errors import ActionError
from experiments.files import frozen_code
from experiments.masking.files import is_credential_file
from experiments.models import Experiment
from experiments.models.provenance import CodeCopy
from experiments.spec import checkouts, diffs
from experiments.spec.archives import DAMAGE, list_archive
from experiments.spec.checkouts import Checkout, content
from experiments.spec.limits import MAX_CODE_BYTES
from experiments.spec.members import Member, MemberType

KIND = "code"
FIRST_BYTES = 16 * 2**20
MAX_LIST_BYTES = 32 * 2**20  # of `checksums` and `checkout`
MAX_SENT_BYTES = FIRST_BYTES + MAX_LIST_BYTES
PIECE = 8 * 2**20
UNUSED_KEPT_FOR = timedelta(hours=1)  # a file is written before its row

_CHECKSUM = re.compile(rb"(\\?)([0-9a-f]{64})  \./(.+)|link  \./(.+?)\t(.+)")

log = logging.getLogger(__name__)


def send_command(experiment: Experiment) -> str:
    """To follow the command that freezes its code. What it prints starts with a NUL."""
    if experiment.directory or experiment.upload or not experiment.spec.code:
        return ""
    return f"{remote.source('frozen_code.sh')}\nsend_code {FIRST_BYTES}"


def keep_sent(experiment: Experiment, sent: bytes) -> None:
    """A copy that fails is no reason to hold up the runs. The submitter can fetch it later."""
    try:
        _keep(experiment, BytesIO(sent), MAX_SENT_BYTES)
    except (OSError, ValueError, *DAMAGE) as error:
        log.warning("The code of experiment %s was not copied: %s", experiment.pk, error)


def can_fetch(experiment: Experiment) -> bool:
    files = frozen_code.listing(experiment)
    is_lacking = files is None or any(file.is_missing for file in files.values())
    return is_lacking and bool(experiment.code_hash) and not experiment.upload


def start(experiment: Experiment) -> Request:
    """The caller checks that the submitter is asking."""
    if not can_fetch(experiment):
        raise ActionError("The cluster has no more of this code for the portal to fetch.")
    return requests.create(experiment.account, KIND, {"experiment": experiment.pk})


def latest(experiment: Experiment) -> Request | None:
    own = Request.objects.filter(account=experiment.account_id, kind=KIND)
    return own.filter(arguments__experiment=experiment.pk).last()


def fetch(request: Request) -> dict[str, Any]:
    own = Experiment.objects.restrict(request.user, "operate")
    if not (experiment := own.filter(pk=request.arguments["experiment"]).first()):
        raise RequestError("The experiment no longer exists.")
    name, largest = f"code-{secrets.token_hex(8)}.tgz", MAX_CODE_BYTES + 8 * MAX_LIST_BYTES

    def run(command: str) -> bytes:
        script = f"{remote.source('frozen_code.sh')}\ncd {shell.quote(experiment.directory)} &&"
        transport = requests.transport(request)
        result = shell.run(transport, f"{script} {command}", timeout=600, cap=PIECE + 2**20)
        if result.exit_code:
            raise RequestError(f"The frozen code cannot be fetched: {result.error_text}.")
        return result.stdout

    with tempfile.TemporaryFile() as packed:
        try:
            run(f"pack_code {name}")
            while packed.tell() < largest and packed.tell() % PIECE == 0:
                requests.report_progress(request, {"done": packed.tell()})
                if not packed.write(run(f"dd if={name} bs={PIECE} {_piece(packed.tell())}")):
                    break
        finally:
            with suppress(RequestError):
                run(f"rm -f {name}")
        try:
            _keep(experiment, packed, largest)
        except (ValueError, *DAMAGE) as error:
            raise RequestError(f"The frozen code cannot be read: {error}.") from None
    if can_fetch(experiment):
        raise RequestError("Some of the frozen files are missing or changed on the cluster.")
    return {"complete": True}


def remove_unused() -> None:
    used = set(CodeCopy.objects.values_list("archive", flat=True))
    for path in _folder().glob("*"):
        with suppress(FileNotFoundError):  # another worker was quicker
            is_old = path.stat().st_mtime < time.time() - UNUSED_KEPT_FOR.total_seconds()
            if is_old and f"code/{path.name}" not in used:
                path.unlink()


def _piece(offset: int) -> str:
    return f"skip={offset // PIECE} count=1 iflag=fullblock status=none"


def _keep(experiment: Experiment, packed: IO[bytes], largest: int) -> None:
    packed.seek(0)
    with tempfile.TemporaryFile() as plain, gzip.open(packed) as stream:
        while data := stream.read(2**20):
            if plain.write(data) and plain.tell() > largest:
                raise ValueError("it is too big")
        sent = {it.name: it for it in list_archive(plain) if it.kind is MemberType.FILE}
        digests, links = _read_checksums(_small(sent, "checksums"), experiment.code_hash)
        files = {
            path: file
            for path, digest in digests.items()
            if (file := sent.get(f"code/{path}")) and not is_credential_file(path)
            if _digest(file) == digest
        }
        had = frozen_code.listing(experiment) or {}
        if any(it.size is not None and not it.link and it.path not in files for it in had.values()):
            return  # a purge has taken files that the present copy still has
        checkout = _checkout(experiment, _small(sent, "checkout"), digests, files)
        absent = {path: digest for path, digest in digests.items() if path not in files}
        name = _write(_entries(checkout, absent, files, links))
    CodeCopy.objects.update_or_create(experiment=experiment, defaults={"archive": name})


def _small(sent: Mapping[str, Member], name: str) -> bytes:
    return content(sent[name]) if name in sent and sent[name].size <= MAX_LIST_BYTES else b""


def _read_checksums(data: bytes, code_hash: str) -> tuple[dict[str, str], dict[str, str]]:
    """The files' digests and the links' targets, by path. `remote/code.sh` writes them."""
    lines = [line for line in data.split(b"\n")[:-1] if not line.startswith(b"folder  ")]
    if hashlib.sha256(b"".join(line + b"\n" for line in lines)).hexdigest() != code_hash:
        raise ValueError("its list of checksums has changed")
    digests, links = {}, {}
    for found in filter(None, map(_CHECKSUM.fullmatch, lines)):
        is_escaped, digest, path, link, target = (it or b"" for it in found.groups())
        if is_escaped:
            path = re.sub(rb"\\(.)", lambda it: {b"n": b"\n", b"r": b"\r"}.get(it[1], it[1]), path)
        name = (path or link).decode(errors="replace")
        if {"", ".", ".."} & set(name.split("/")) or "\0" in name:
            raise ValueError("its list of checksums has a path that leaves it")
        if digest:
            digests[name] = digest.decode()
        else:
            links[name] = target.decode(errors="replace")
    return digests, links


def _digest(file: Member) -> str:
    return hashlib.sha256(content(file)).hexdigest()


def _checkout(
    experiment: Experiment, recorded: bytes, paths: Mapping[str, str], files: Mapping[str, Member]
) -> Checkout | None:
    """`remote/snapshot.sh` has recorded it, unless the code is that of an earlier experiment."""
    if not recorded:
        code = experiment.spec.code
        original = Experiment.objects.filter(pk=(code and code.frozen_by) or 0).first()
        return frozen_code.checkout(experiment) or frozen_code.checkout(original or experiment)
    commit, branch, remote_url, names, diff = recorded.decode(errors="replace").split("\0", 4)
    untracked = set(names.split("\n")) & paths.keys()
    kept = [Member(path, it.kind, it.size, open=it.open) for path, it in files.items()]
    diff += checkouts.additions(untracked, kept)
    diff += "".join(diffs.header(path) + diffs.TOO_BIG for path in sorted(untracked - files.keys()))
    found = Checkout.cleaned(commit, branch, remote_url, diff)
    return found and frozen_code.without_secrets(found, experiment)


def _entries(
    checkout: Checkout | None,
    absent: Mapping[str, str],
    files: Mapping[str, Member],
    links: Mapping[str, str],
) -> Iterator[tuple[tarfile.TarInfo, IO[bytes] | None]]:
    listed = json.dumps(absent).encode()
    own = {checkouts.MEMBER: checkout.as_member()} if checkout else {}
    own[frozen_code.ABSENT] = Member("", MemberType.FILE, len(listed), open=lambda: BytesIO(listed))
    for path, file in (*own.items(), *sorted(files.items())):
        info = tarfile.TarInfo(path)
        info.size, info.mode = file.size, 0o755 if (file.mode or 0) & 0o100 else 0o644
        with file.open() as stream:
            yield info, stream
    for path, target in sorted(links.items()):
        info = tarfile.TarInfo(path)
        info.type, info.mode, info.linkname = tarfile.SYMTYPE, 0o777, target
        yield info, None


def _write(entries: Iterator[tuple[tarfile.TarInfo, IO[bytes] | None]]) -> str:
    """Returns its name. It holds no dates, so equal code gives the same file."""
    _folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    draft = _folder() / f"draft-{secrets.token_hex(8)}"
    with draft.open("x+b") as out:
        with (
            gzip.GzipFile("", "wb", 3, out, mtime=0) as compressed,
            tarfile.open(fileobj=compressed, mode="w", encoding="utf-8") as tar,
        ):
            for info, stream in entries:
                tar.addfile(info, stream)
        out.seek(0)
        name = f"{hashlib.file_digest(out, 'sha256').hexdigest()}.tar.gz"
    draft.replace(_folder() / name)
    return f"code/{name}"


def _folder() -> Path:
    return Path(default_storage.path("code"))


requests.register(KIND, fetch, timedelta(minutes=30))

"""Import the folders in an uploaded tar or zip. Nothing but its own bytes is read."""

import hashlib
import subprocess
import sys
import tempfile
import time
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import IO

from django.contrib.auth.models import User

from clusters.models import Account, Cluster
from clusters.models.site import UPLOADS
from experiments import remote
from experiments.files import uploaded_results
from experiments.models import Job
from experiments.readers.results import configs, files
from experiments.readers.results.files import ResultFile
from experiments.services import outside
from experiments.services.importing import databases, folders
from experiments.spec import SpecError, archives
from experiments.spec.members import Member, MemberType

MAX_BYTES = 2 * 2**30  # of the files that are read
EXPORT_SECONDS = 20  # a request waits for it
BLOCK = 2**20
_TOP = "upload"  # holds what lies at the top of an archive


def store(
    user: User,
    file: IO[bytes],
    *,
    name: str = "",
    project: str = "",
    machine: str = "",
    tops: Sequence[str] = (),
    each: bool = False,
) -> folders.Imported:
    """Raises `SpecError` or `ActionError`.

    With `machine`, the archive's names are absolute paths there, without the first slash. `tops`
    are the folders in it that were asked for, and by default all of it.
    """
    outside.check_keys(user, name, project)
    with tempfile.TemporaryDirectory() as temporary:

        def staged(path: str) -> Path:
            return Path(temporary, uploaded_results.stored_name(path))

        def read(paths: Collection[str]) -> dict[str, bytes]:
            return {path: _start_of(staged(path)) for path in paths}

        def keep(job: Job, path: str) -> None:
            uploaded_results.keep(job, path, staged(path))

        try:
            members, tops = _list(file, [f"/{it.strip('/')}" for it in tops])
            listing = {path: _unpack(member, staged(path)) for path, member in members.items()}
        except archives.DAMAGE:
            raise SpecError.at("file", "It is not a tar or zip, or it is damaged.") from None
        except ValueError as error:
            raise SpecError.at("file", f"It cannot be used: {error}.") from None
        title = f"{machine}:{tops[0]}{', ...' * (len(tops) > 1)}" if machine else "The archive"
        if not listing:
            raise SpecError.at("file", f"{title} has {folders.NOTHING}.")
        listing, exported = databases.expand(listing, lambda path: _export(staged(path)))
        source = folders.ImportSource(
            title if machine else "an archive",
            list(tops),
            each,
            listing,
            read,
            exported,
            work_path="/",
            machine=machine,
            has_own_paths=bool(machine),
            keep=keep,
        )
        return folders.record(_account(user), source, name, project)


def _account(user: User) -> Account:
    """Every experiment has an account, which gives it an owner and a sync cycle."""
    fields = {"scheduler": "direct", "slots": 1, "file_interval": 1, "grace_period": 5}
    cluster, _ = Cluster.with_uploads.get_or_create(name=UPLOADS, defaults=fields)
    account, _ = Account.with_uploads.get_or_create(
        user=user, cluster=cluster, defaults={"username": "upload"}
    )
    return account


def _list(file: IO[bytes], tops: list[str]) -> tuple[dict[str, Member], list[str]]:
    """The files to read, by absolute path, and the folders to look for runs in."""
    members = {it.name: it for it in archives.list_archive(file) if it.kind is MemberType.FILE}
    members = {
        f"/{name}": member
        for name, member in members.items()
        if tops or not any(map(files.is_skipped, name.split("/")[:-1]))
    }
    if not tops:
        firsts = {path[: path.find("/", 1) + 1] for path in members}
        if len(firsts) == 1 and "" not in firsts:
            tops = [firsts.pop().rstrip("/")]
        else:
            members, tops = {f"/{_TOP}{path}": it for path, it in members.items()}, [f"/{_TOP}"]
    members = {path: members[path] for path in files.wanted(members)}
    if sum(member.size for member in members.values()) > MAX_BYTES:
        raise ValueError(f"its results take over {MAX_BYTES >> 30} GB. Import them in parts")
    return members, tops


def _unpack(member: Member, target: Path) -> ResultFile:
    checksum, left = hashlib.sha256(), member.size
    with member.open() as content, target.open("wb") as copy:
        while left:
            if not (data := content.read(min(left, BLOCK))):
                raise EOFError
            checksum.update(data)
            left -= copy.write(data)
    changed = member.changed if 0 < member.changed < time.time() else time.time()
    return ResultFile(member.size, changed, checksum.hexdigest()[:16])


def _export(database: Path) -> bytes | None:
    command = [
        sys.executable,
        "-I",
        "-c",
        remote.source(databases.EXPORTER),
        "--runs",
        str(database),
    ]
    try:
        return subprocess.check_output(command, stderr=subprocess.DEVNULL, timeout=EXPORT_SECONDS)
    except subprocess.SubprocessError:
        return None


def _start_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(configs.MAX_BYTES + 1)

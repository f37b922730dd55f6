"""Reading an experiment's frozen code from the portal's own archive: its upload, or a copy."""

import hashlib
import json
import tarfile
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from io import BytesIO
from typing import IO

from django.core.files.storage import default_storage

from experiments import masking
from experiments.errors import ActionError
from experiments.files import uploads
from experiments.masking.files import is_credential_file
from experiments.models import Experiment
from experiments.models.provenance import CodeCopy
from experiments.spec import checkouts, diffs
from experiments.spec.archives import DAMAGE
from experiments.spec.checkouts import Checkout

ABSENT = ".qboard/absent.json"  # in a copy: the digests of the files that it lacks, by path
MAX_MASKED_BYTES = 32 * 2**20  # a bigger file is data


@dataclass(frozen=True)
class File:
    path: str
    digest: str
    size: int | None  # None if the portal has no copy of it
    link: str = ""

    @property
    def is_withheld(self) -> bool:
        return not self.link and is_credential_file(self.path)

    @property
    def is_missing(self) -> bool:
        return self.size is None and not self.is_withheld

    @property
    def why_unreadable(self) -> str:
        if self.link:
            return f"It is a link to {self.link}."
        if self.is_withheld:
            return "It is not shown, as its name says that it holds credentials."
        return "The portal has no copy of this file." if self.is_missing else ""


def code_hash(experiment: Experiment) -> str:
    """Empty where it is not known."""
    return uploads.content_hash(experiment.upload) if experiment.upload else experiment.code_hash


def checkout(experiment: Experiment) -> Checkout | None:
    code = experiment.spec.code
    if code and code.git:
        return Checkout.cleaned(experiment.commit, code.ref or "", code.git, "")
    with suppress(OSError, *DAMAGE):
        if (name := _archive(experiment)) and (found := _checkout(name)):
            return without_secrets(found, experiment)
    return None


def without_secrets(found: Checkout, experiment: Experiment) -> Checkout:
    """An upload was packed with no knowledge of the experiment's `env`."""
    secrets = masking.secrets_of(experiment)
    if not (found.diff and any(secret in found.diff.encode() for secret in secrets)):
        return found
    return replace(found, diff=diffs.cleaned(found.diff, secrets))


def listing(experiment: Experiment) -> dict[str, File] | None:
    """By path, in order. None if the portal has no archive."""
    with suppress(OSError, *DAMAGE):
        if name := _archive(experiment):
            return _listing(name)
    return {} if experiment.is_submitted and experiment.spec.code is None else None


def why_no_listing(experiment: Experiment) -> str:
    if not experiment.is_submitted:
        return f"This experiment was {experiment.origin}, so qboard has no code of it."
    if experiment.upload:
        return "The upload is missing from the portal's files."
    if not experiment.directory:
        return "The code has not been copied to the cluster yet."
    return f"The portal has no copy of this code. It is in {experiment.directory}/code."


def read(experiment: Experiment, paths: Collection[str]) -> dict[str, bytes]:
    """As they are, credentials included."""
    found, wanted = {}, set(paths)
    if wanted:
        for info, file in _members(_archive(experiment)):
            if info.name in wanted and file:
                found[info.name] = file.read()
                if len(found) == len(wanted):
                    break
    return found


def masked(experiment: Experiment, data: bytes) -> bytes:
    if len(data) > MAX_MASKED_BYTES:
        return data
    return masking.log(data, masking.secrets_of(experiment), final=True)


def is_compiled(path: str) -> bool:
    """Such a file repeats the credentials of its source, where they cannot be masked."""
    return path.endswith(".pyc")


def write_archive(experiment: Experiment, out: IO[bytes], *, is_exact: bool) -> None:
    """A gzip tar. Unless `is_exact`, credentials are masked, and files of them are left out."""
    files = listing(experiment)
    if files is None:
        raise ActionError(why_no_listing(experiment))
    if missing := sum(file.is_missing for file in files.values()):
        raise ActionError(
            f"The portal has no copy of {missing:,} of the files. "
            "The submitter can fetch them from the cluster."
        )
    with tarfile.open(fileobj=out, mode="w:gz", compresslevel=1, encoding="utf-8") as tar:
        for info, file in _members(_archive(experiment)) if files else ():
            is_private = is_credential_file(info.name) or is_compiled(info.name)
            if _is_own(info.name) or (file and not is_exact and is_private):
                continue
            if file and not is_exact and info.size <= MAX_MASKED_BYTES:
                file = BytesIO(masked(experiment, file.read()))
            info.mtime = int(experiment.created_at.timestamp())
            tar.addfile(info, file)


def _archive(experiment: Experiment) -> str:
    if experiment.upload:
        return str(experiment.upload.archive.name)
    if not (experiment.is_submitted and experiment.spec.code):
        return ""
    names = CodeCopy.objects.filter(experiment=experiment).values_list("archive", flat=True)
    return names.first() or ""


def _members(archive: str) -> Iterator[tuple[tarfile.TarInfo, IO[bytes] | None]]:
    with (
        default_storage.open(archive) as stored,
        tarfile.open(fileobj=stored, mode="r|gz", encoding="utf-8") as tar,
    ):
        for info in tar:
            yield info, tar.extractfile(info) if info.isreg() else None


def _is_own(name: str) -> bool:
    return name.partition("/")[0] == ".qboard"


# An archive never changes, and its name is never used again for another.
@lru_cache(16)
def _checkout(archive: str) -> Checkout | None:
    for info, file in _members(archive):
        return Checkout.from_json(file.read()) if file and info.name == checkouts.MEMBER else None
    return None


@lru_cache(8)
def _listing(archive: str) -> dict[str, File]:
    files = []
    for info, file in _members(archive):
        if file and info.name == ABSENT and archive.startswith("code/"):
            files += [File(path, digest, None) for path, digest in json.load(file).items()]
        elif _is_own(info.name):
            continue
        elif file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
            files.append(File(info.name, digest, info.size))
        elif info.issym():
            files.append(File(info.name, f"link {info.linkname}", 0, info.linkname))
    return {file.path: file for file in sorted(files, key=lambda file: file.path)}

"""Uploaded code, from whatever source, as one gzip tar that is safe to unpack."""

import gzip
import os
import posixpath
import shutil
import stat
import tarfile
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import IO

from experiments.spec.archives import DAMAGE, SUFFIXES, list_archive
from experiments.spec.errors import SpecError
from experiments.spec.ignoring import IGNORE_FILE, MAX_IGNORE_BYTES, Ignores, inherited, read_rules
from experiments.spec.limits import MAX_CODE_BYTES, MAX_CODE_FILES
from experiments.spec.members import Kind, Member, check_members, reading, relative_name
from experiments.spec.text import shown

__all__ = [
    "MAX_CODE_BYTES",
    "BundleInfo",
    "is_archive",
    "pack_directory",
    "pack_files",
    "repack_archive",
]

_EXCLUDE_FILE = ".git/info/exclude"


@dataclass(frozen=True)
class BundleInfo:
    files: int
    size: int  # bytes, unpacked


def is_archive(filename: str) -> bool:
    return filename.lower().endswith(SUFFIXES)


def pack_directory(path: str | os.PathLike[str], out: IO[bytes]) -> BundleInfo:
    """Pack a folder of this machine. `path` may also be one file, or an archive."""
    with _refusing(Path(path).name):
        source = Path(path).resolve()
        if source.is_file() and is_archive(source.name):
            with source.open("rb") as archive:
                return repack_archive(archive, source.name, out, drop_top=True)
        if source.is_file():
            return _write([_local_member(source, source.name)], out)
        return _write(list(_walk(source)), out)


def pack_files(files: Iterable[tuple[str, IO[bytes]]], out: IO[bytes]) -> BundleInfo:
    """Pack the files, or the folder, that a browser posted. They must be seekable."""
    with _refusing("the upload"):
        members = [
            Member(
                relative_name(name.replace("\\", "/")),
                Kind.FILE,
                file.seek(0, os.SEEK_END),
                open=partial(reading, file, 0),
            )
            for name, file in files
        ]
        if not all(member.name for member in members):
            raise ValueError("a file has no name")
        return _write(_not_ignored(_without_top(members)), out)


def repack_archive(
    archive: IO[bytes], filename: str, out: IO[bytes], *, drop_top: bool
) -> BundleInfo:
    """Repack a tar or zip. With `drop_top`, a folder that holds everything becomes the top."""
    if not archive.seekable():  # a .gitignore may come last, so the archive is read twice
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(archive, copy)
            return repack_archive(copy, filename, out, drop_top=drop_top)
    with _refusing(filename):
        members = [it for it in list_archive(archive) if it.name.split("/")[0] != "__MACOSX"]
        return _write(_not_ignored(_without_top(members) if drop_top else members), out)


@contextmanager
def _refusing(source: str) -> Iterator[None]:
    try:
        yield
    except SpecError:
        raise
    except DAMAGE as error:
        cause = f"{shown(source)} is damaged, or is not a tar or zip archive: {shown(str(error))}"
        raise SpecError.at("code.upload", cause) from None
    except OSError as error:
        cause = f"cannot pack {shown(error.filename or source)}: {error.strerror or error}"
        raise SpecError.at("code.upload", cause) from None
    except ValueError as error:
        raise SpecError.at("code.upload", str(error)) from None


def _walk(top: Path) -> Iterator[Member]:
    ignores, prefix = inherited(top)
    folders, found = [""], 0
    while folders and found <= MAX_CODE_FILES:
        folder = folders.pop()
        inside = posixpath.join(prefix, folder).rstrip("/")
        ignores.add(inside, read_rules(top / folder / IGNORE_FILE))
        for entry in sorted(os.scandir(top / folder), key=lambda entry: entry.name):
            is_folder = entry.is_dir(follow_symlinks=False)
            if ignores.ignores(posixpath.join(inside, entry.name), is_folder):
                continue
            name = relative_name(posixpath.join(folder, entry.name))
            if is_folder:
                folders.append(name)
            if is_folder or entry.is_symlink() or entry.is_file():  # like git, no sockets or pipes
                found += 1
                yield _local_member(Path(entry.path), name)


def _local_member(path: Path, name: str) -> Member:
    status = path.lstat()
    if stat.S_ISLNK(status.st_mode):
        return Member(name, Kind.LINK, target=os.readlink(path))
    if stat.S_ISDIR(status.st_mode):
        return Member(name, Kind.FOLDER, mode=status.st_mode)
    return Member(name, Kind.FILE, status.st_size, status.st_mode, open=lambda: path.open("rb"))


def _without_top(members: list[Member]) -> list[Member]:
    tops = {member.name.partition("/")[0] for member in members}
    if len(tops) != 1 or any(it.name in tops and it.kind is not Kind.FOLDER for it in members):
        return members
    top = f"{tops.pop()}/"
    return [
        replace(
            member,
            name=member.name.removeprefix(top),
            target=member.target.removeprefix(top if member.kind is Kind.HARD_LINK else ""),
        )
        for member in members
        if member.name.startswith(top)
    ]


def _not_ignored(members: list[Member]) -> list[Member]:
    ignores = Ignores()
    files = [member for member in members if member.kind is Kind.FILE]
    excludes = [("", it) for it in files if it.name == _EXCLUDE_FILE][:1]
    rules = [
        (posixpath.dirname(it.name), it)
        for it in files
        if posixpath.basename(it.name) == IGNORE_FILE
    ]
    for folder, member in excludes + rules:
        with member.open() as file:
            ignores.add(folder, file.read(min(member.size, MAX_IGNORE_BYTES + 1)))
    return [it for it in members if not ignores.ignores(it.name, it.kind is Kind.FOLDER)]


def _write(members: list[Member], out: IO[bytes]) -> BundleInfo:
    check_members(members)
    now = int(time.time())  # clusters purge files with old dates from scratch
    with (
        gzip.GzipFile("", "wb", 6, out) as compressed,
        tarfile.open(fileobj=compressed, mode="w", encoding="utf-8") as tar,
    ):
        for member in members:
            info = _header(member)
            info.mtime = now
            with member.open() as content:
                tar.addfile(info, content)
    files = [member for member in members if member.kind is not Kind.FOLDER]
    return BundleInfo(len(files), sum(member.size for member in files))


def _header(member: Member) -> tarfile.TarInfo:
    info = tarfile.TarInfo(member.name)
    if member.kind is Kind.FILE:
        mode = _likely_mode(member) if member.mode is None else member.mode
        info.size, info.mode = member.size, mode & 0o777 | 0o400
    elif member.kind is Kind.FOLDER:
        info.type, info.mode = tarfile.DIRTYPE, (member.mode or 0o755) & 0o777 | 0o700
    else:
        info.type, info.mode, info.linkname = tarfile.SYMTYPE, 0o777, member.target
        if member.kind is Kind.HARD_LINK:
            info.linkname = "../" * member.name.count("/") + member.target
    return info


def _likely_mode(member: Member) -> int:
    with member.open() as file:
        return 0o755 if file.read(2) == b"#!" else 0o644

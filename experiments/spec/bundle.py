"""Uploaded code, from whatever source, as one gzip tar that is safe to unpack."""

import gzip
import os
import posixpath
import shutil
import tarfile
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import IO

from clusters.text import shown
from experiments.spec import checkouts, packed_checkouts
from experiments.spec.archives import DAMAGE, SUFFIXES, list_archive
from experiments.spec.checkouts import Checkout
from experiments.spec.errors import SpecError
from experiments.spec.folders import Folder, local_member
from experiments.spec.gitignore import IGNORE_FILE, MAX_IGNORE_BYTES, IgnoreRules, in_order
from experiments.spec.limits import MAX_CODE_BYTES
from experiments.spec.line_ends import with_unix_line_ends
from experiments.spec.members import Member, MemberType, check_members, reading, relative_name

__all__ = [
    "MAX_CODE_BYTES",
    "BundleInfo",
    "is_archive",
    "pack_directory",
    "pack_files",
    "repack_archive",
    "replace_files",
]

_EXCLUDE_FILE = ".git/info/exclude"


@dataclass(frozen=True)
class BundleInfo:
    files: int
    size: int  # bytes, unpacked
    left_out: Sequence[str] = ()  # a folder ends in a slash
    warnings: Sequence[str] = ()


def is_archive(filename: str) -> bool:
    return filename.lower().endswith(SUFFIXES)


def pack_directory(path: str | os.PathLike[str], out: IO[bytes]) -> BundleInfo:
    """Pack a folder of this machine. `path` may also be one file, or an archive."""
    with _readable_errors(Path(path).name):
        source = Path(path).resolve()
        if source.is_file() and is_archive(source.name):
            with source.open("rb") as archive:
                return repack_archive(archive, source.name, out, drop_top=True)
        if source.is_file():
            members = [local_member(source, source.name)]
            return _write(members, out, checkouts.of_path(source, members))
        folder = Folder(source)
        info = _write(folder.members, out, checkouts.of_path(source, folder.members))
        return replace(info, left_out=in_order(folder.left_out), warnings=folder.warnings)


def pack_files(files: Iterable[tuple[str, IO[bytes]]], out: IO[bytes]) -> BundleInfo:
    """Pack the files, or the folder, that a browser posted. They must be seekable."""
    with _readable_errors("the upload"):
        return _write_unignored(_strip_top_folder(_posted(files)), out, None)


def replace_files(
    bundle: IO[bytes], files: Iterable[tuple[str, IO[bytes]]], out: IO[bytes]
) -> tuple[BundleInfo, list[str], list[str]]:
    """Pack `bundle` with these files in it. Also gives the paths replaced, and those added.

    A browser gives no folder with a file's name, so that name finds the file to replace.
    """
    with _readable_errors("the upload"):
        old, _ = checkouts.take_from(list_archive(bundle))  # its commit and diff no longer hold
        members = {member.name: member for member in old}
        replaced, added, left_out = [], [], []
        for member in _posted(files):
            if namesake := _namesake(member.name, old):
                mode = namesake.mode if namesake.kind is MemberType.FILE else None
                members[namesake.name] = replace(member, name=namesake.name, mode=mode)
                replaced.append(namesake.name)
            elif IgnoreRules().ignores(member.name, False):
                left_out.append(member.name)
            else:
                members[member.name] = member
                added.append(member.name)
        info = _write(list(members.values()), out, None)
        return replace(info, left_out=left_out), replaced, added


def repack_archive(
    archive: IO[bytes], filename: str, out: IO[bytes], *, drop_top: bool, as_is: bool = False
) -> BundleInfo:
    """Repack a tar or zip. With `drop_top`, a folder that holds everything becomes the top.

    `as_is` is for a sender that has chosen the files already.
    """
    if not archive.seekable():  # a .gitignore may come last, so the archive is read twice
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(archive, copy)
            return repack_archive(copy, filename, out, drop_top=drop_top, as_is=as_is)
    with _readable_errors(filename):
        members = [it for it in list_archive(archive) if it.name.split("/")[0] != "__MACOSX"]
        members, checkout = checkouts.take_from(_strip_top_folder(members) if drop_top else members)
        return (_write if as_is else _write_unignored)(members, out, checkout)


@contextmanager
def _readable_errors(source: str) -> Iterator[None]:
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


def _posted(files: Iterable[tuple[str, IO[bytes]]]) -> list[Member]:
    members = [
        Member(
            relative_name(name.replace("\\", "/")),
            MemberType.FILE,
            file.seek(0, os.SEEK_END),
            open=partial(reading, file, 0),
        )
        for name, file in files
    ]
    if not all(member.name for member in members):
        raise ValueError("a file has no name")
    return members


def _namesake(name: str, members: list[Member]) -> Member | None:
    files = [it for it in members if it.kind is not MemberType.FOLDER]
    found = [it for it in files if f"/{it.name}".endswith(f"/{name}")]
    if len(found) > 1:
        paths = " or ".join(shown(it.name) for it in found[:3])
        raise ValueError(f"{shown(name)} could replace {paths}. Choose the whole folder")
    return next(iter(found), None)


def _strip_top_folder(members: list[Member]) -> list[Member]:
    tops = {member.name.partition("/")[0] for member in members}
    if len(tops) != 1 or any(
        it.name in tops and it.kind is not MemberType.FOLDER for it in members
    ):
        return members
    top = f"{tops.pop()}/"
    return [
        replace(
            member,
            name=member.name.removeprefix(top),
            target=member.target.removeprefix(top if member.kind is MemberType.HARD_LINK else ""),
        )
        for member in members
        if member.name.startswith(top)
    ]


def _write_unignored(
    members: list[Member], out: IO[bytes], checkout: Checkout | None
) -> BundleInfo:
    ignores = IgnoreRules()
    files = [member for member in members if member.kind is MemberType.FILE]
    excludes = [("", it) for it in files if it.name == _EXCLUDE_FILE][:1]
    rules = [
        (posixpath.dirname(it.name), it)
        for it in files
        if posixpath.basename(it.name) == IGNORE_FILE
    ]
    for folder, member in excludes + rules:
        with member.open() as file:
            ignores.add(folder, file.read(min(member.size, MAX_IGNORE_BYTES + 1)))
    kept, ignored = [], []
    for member in members:
        is_folder = member.kind is MemberType.FOLDER
        if ignores.ignores(member.name, is_folder):
            ignored.append(member.name + "/" * is_folder)
        else:
            kept.append(member)
    checkout = checkout or packed_checkouts.of_members(members, kept)
    return replace(_write(kept, out, checkout), left_out=ignores.left_out(ignored))


def _write(members: list[Member], out: IO[bytes], checkout: Checkout | None) -> BundleInfo:
    check_members(members)
    members = [with_unix_line_ends(member) for member in members]
    now = int(time.time())
    with (
        gzip.GzipFile("", "wb", 6, out) as compressed,
        tarfile.open(fileobj=compressed, mode="w", encoding="utf-8") as tar,
    ):
        for member in [checkout.as_member(), *members] if checkout else members:
            info = _header(member)
            info.mtime = now
            with member.open() as content:
                tar.addfile(info, content)
    files = [member for member in members if member.kind is not MemberType.FOLDER]
    return BundleInfo(len(files), sum(member.size for member in files))


def _header(member: Member) -> tarfile.TarInfo:
    info = tarfile.TarInfo(member.name)
    if member.kind is MemberType.FILE:
        mode = _likely_mode(member) if member.mode is None else member.mode
        info.size, info.mode = member.size, mode & 0o777 | 0o400
    elif member.kind is MemberType.FOLDER:
        info.type, info.mode = tarfile.DIRTYPE, (member.mode or 0o755) & 0o777 | 0o700
    else:
        info.type, info.mode, info.linkname = tarfile.SYMTYPE, 0o777, member.target
        if member.kind is MemberType.HARD_LINK:
            info.linkname = "../" * member.name.count("/") + member.target
    return info


def _likely_mode(member: Member) -> int:
    with member.open() as file:
        return 0o755 if file.read(2) == b"#!" else 0o644

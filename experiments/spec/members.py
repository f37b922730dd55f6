"""The entries of a code upload, and the rules that make them safe to unpack on a cluster."""

import re
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from enum import Enum, auto
from io import BytesIO
from typing import IO

from clusters.text import shown
from experiments.spec.limits import MAX_CODE_BYTES, MAX_CODE_FILES

_MAX_FOLDERS_DEEP = 100
_MAX_LINK_STEPS = 250


class MemberType(Enum):
    FILE = auto()
    FOLDER = auto()
    LINK = auto()
    HARD_LINK = auto()  # its target is another member's name


@dataclass(frozen=True, slots=True)
class Member:
    name: str
    kind: MemberType
    size: int = 0
    mode: int | None = None  # browsers and Windows give none
    target: str = ""
    open: Callable[[], AbstractContextManager[IO[bytes]]] = BytesIO  # read `size` bytes at most
    changed: float = 0  # as a tar or zip records it


def reading(stream: IO[bytes], offset: int) -> AbstractContextManager[IO[bytes]]:
    """Opens a member that is part of a stream which someone else closes."""
    stream.seek(offset)
    return nullcontext(stream)


def relative_name(name: str) -> str:
    """`name` without `.` and doubled slashes. The top itself is ""."""
    parts = [part for part in name.split("/") if part not in ("", ".")]
    if name.startswith("/") or re.match(r"[A-Za-z]:/", name) or ".." in parts:
        raise ValueError(f"{shown(name)} leads out of the upload. Use relative names without ..")
    if len(parts) > _MAX_FOLDERS_DEEP or len(name) > 1000:
        raise ValueError(f"{shown(name)} is too long a path")
    return "/".join(parts)


def check_members(members: Sequence[Member]) -> None:
    _check_size(members)
    kinds: dict[str, MemberType] = {}
    for member in members:
        _check_name(member.name)
        if member.name in kinds and {member.kind, kinds[member.name]} != {MemberType.FOLDER}:
            raise ValueError(f"{shown(member.name)} is in the upload twice")
        kinds[member.name] = member.kind
    links = {member.name: member.target for member in members if member.kind is MemberType.LINK}
    for member in members:
        parent = member.name
        while parent := parent.rpartition("/")[0]:
            if kinds.get(parent, MemberType.FOLDER) is not MemberType.FOLDER:
                raise ValueError(f"{shown(member.name)} is under {shown(parent)}, not a folder")
        if member.kind is MemberType.HARD_LINK and kinds.get(member.target) is not MemberType.FILE:
            raise ValueError(f"{shown(member.name)} is a hard link to a file that is left out")
        if member.kind is MemberType.LINK and not _stays_inside(member.name, links):
            raise ValueError(
                f"{shown(member.name)} is a link to {shown(member.target)}, which is not inside "
                "the upload. List it in .gitignore, untrack it with `git rm --cached`, "
                "and name the data by its path on the cluster"
            )


def _check_name(name: str) -> None:
    if re.search("[\0-\x1f\x7f\ud800-\udfff]", name):
        raise ValueError(f"the name {shown(name)} has control characters or is not UTF-8")
    if any(len(part.encode()) > 255 for part in name.split("/")):
        raise ValueError(f"the name {shown(name)} is longer than 255 bytes")


def _check_size(members: Sequence[Member]) -> None:
    advice = "List data and environments in .gitignore, untrack them, and keep them on the cluster"
    if all(member.kind is MemberType.FOLDER for member in members):
        raise ValueError("there are no files to upload, or .gitignore leaves all of them out")
    if len(members) > MAX_CODE_FILES:
        raise ValueError(f"the code has more than {MAX_CODE_FILES:,} files and folders. {advice}")
    if (total := sum(member.size for member in members)) > MAX_CODE_BYTES:
        biggest = sorted(members, key=lambda member: -member.size)[:5]
        named = ", ".join(f"{shown(it.name)} ({it.size / 2**20:,.0f} MB)" for it in biggest)
        raise ValueError(
            f"the code is {total / 2**20:,.0f} MB, and the limit is {MAX_CODE_BYTES >> 20} MB. "
            f"The biggest files are {named}. {advice}"
        )


def _stays_inside(name: str, links: dict[str, str]) -> bool:
    """Follows links as the kernel would: `..` after a link leaves that link's target."""
    reached: list[str] = []
    pending = name.split("/")[::-1]
    for _ in range(_MAX_LINK_STEPS):
        if not pending:
            return True
        part = pending.pop()
        if part == "..":
            if not reached:
                return False
            reached.pop()
        elif (target := links.get("/".join([*reached, part]))) is not None:
            if not re.fullmatch("[^/\0][^\0]{0,999}", target):
                return False
            pending += [step for step in target.split("/")[::-1] if step not in ("", ".")]
        else:
            reached.append(part)
    return False  # a loop

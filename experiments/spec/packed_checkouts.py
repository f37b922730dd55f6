"""The checkout of an upload that holds its own `.git`, such as a tar of a working directory."""

import hashlib
import re
from collections.abc import Mapping, Sequence

from experiments.spec import diffs
from experiments.spec.checkouts import COMMIT, Checkout, additions, content
from experiments.spec.git_objects import Objects, UnreadableObject
from experiments.spec.members import Member, MemberType

_REGULAR = 0o100000
_SUBMODULE = 0o160000


def of_members(members: Sequence[Member], kept: Sequence[Member]) -> Checkout | None:
    """`kept` are those that the ignore rules leave."""
    files = [it for it in members if it.kind is MemberType.FILE]
    git = {it.name.removeprefix(".git/"): it for it in files if it.name.startswith(".git/")}

    def text(name: str) -> str:
        is_usable = name in git and git[name].size <= diffs.MAX_BYTES
        return content(git[name]).decode(errors="replace").strip() if is_usable else ""

    commit = head = text("HEAD")
    if ref := head.partition("ref: ")[2]:
        packed = {line[41:]: line[:40] for line in text("packed-refs").splitlines()}
        commit = text(ref) or packed.get(ref, "")
    if not COMMIT.fullmatch(commit):
        return None
    origin = text("config").partition('[remote "origin"]')[2].partition("\n[")[0]
    remote = re.search(r"\burl ?= ?(\S+)", origin)
    try:
        diff: str | None = _diff(Objects(git), commit, {it.name: it for it in members}, kept)
    except UnreadableObject:
        diff = None
    branch = ref.removeprefix("refs/heads/")
    return Checkout.cleaned(commit, branch, remote[1] if remote else "", diff)


def _diff(
    objects: Objects, commit: str, members: Mapping[str, Member], kept: Sequence[Member]
) -> str:
    tree = objects.tree(commit)
    tracked = {path: name for path, (mode, name) in tree.items() if mode & ~0o777 == _REGULAR}
    parts, room = [], 2 * diffs.MAX_BYTES
    files = [it for it in members.values() if it.name in tracked and it.kind is MemberType.FILE]
    changed = [it.name for it in files if _object_name(it) != tracked[it.name]]
    for path in [*changed, *sorted(tracked.keys() - members.keys())]:
        file = members.get(path)
        if room < 0 or (file and file.size > diffs.MAX_BYTES):
            parts.append(diffs.header(path) + diffs.TOO_BIG)
            continue
        old, new = objects.read(tracked[path]), content(file) if file else None
        room -= len(old) + len(new or b"")
        if new is None or new.replace(b"\r\n", b"\n") != old:  # git for Windows converts them
            parts.append(diffs.of_file(path, old, new))
    submodules = tuple(f"{path}/" for path, (mode, _) in tree.items() if mode == _SUBMODULE)
    untracked = [it.name for it in kept if it.name not in tree]
    untracked = [name for name in untracked if not name.startswith(submodules)]
    return "".join(sorted(parts)) + additions(untracked, kept)


def _object_name(file: Member) -> str:
    digest, left = hashlib.sha1(b"blob %d\0" % file.size, usedforsecurity=False), file.size
    with file.open() as stream:
        while data := stream.read(min(left, 2**20)):
            digest.update(data)
            left -= len(data)
    return digest.hexdigest()

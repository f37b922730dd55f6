"""The commit that code came from, and what was uncommitted in it.

An archive of code carries this as its first member, below `.qboard`, which is no part of the code.
"""

import json
import os
import re
from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Self

from experiments import masking
from experiments.spec import diffs
from experiments.spec.members import Member, MemberType
from experiments.spec.repository import GitUnavailable, root_of, run_git

MEMBER = ".qboard/checkout.json"
COMMIT = re.compile("[0-9a-f]{40}|[0-9a-f]{64}")
_MAX_JSON_BYTES = 8 * diffs.MAX_BYTES


@dataclass(frozen=True)
class Checkout:
    commit: str
    branch: str
    remote: str
    diff: str | None  # None if it is not known

    @classmethod
    def cleaned(cls, commit: str, branch: str, remote: str, diff: str | None) -> Self | None:
        if not COMMIT.fullmatch(commit):
            return None
        branch, remote = (_one_line(it) for it in (branch, _without_credentials(remote)))
        return cls(commit, branch, remote, diff and diffs.cleaned(diff))

    @classmethod
    def from_json(cls, data: bytes) -> Self | None:
        try:
            return cls.cleaned(**json.loads(data))
        except (ValueError, TypeError, AttributeError, RecursionError):
            return None

    def as_member(self) -> Member:
        data = json.dumps(asdict(self)).encode()
        return Member(MEMBER, MemberType.FILE, len(data), 0o600, open=partial(BytesIO, data))


def of_path(source: Path, members: Iterable[Member]) -> Checkout | None:
    """For a folder or a file of this machine, whose upload has these members."""
    folder, name = (source, ".") if source.is_dir() else (source.parent, source.name)
    if root_of(folder) is None:
        return None

    def ask(*arguments: str) -> str:
        options = ("-c", "core.quotepath=off", "--literal-pathspecs")
        return run_git(folder, *options, *arguments).decode(errors="replace")

    def optional(*arguments: str) -> str:
        try:
            return ask(*arguments).strip()
        except GitUnavailable:
            return ""

    try:
        commit = ask("rev-parse", "--verify", "HEAD").strip()
        if not (os.path.exists(source / ".git") or ask("ls-files", "--", name)):
            return None  # a repository above it has nothing of it
        diff = ask("diff-index", "-p", "--relative", "HEAD", "--", name)
        untracked = ask("ls-files", "-z", "--others", "--exclude-standard", "--", name).split("\0")
    except GitUnavailable:
        return None
    branch = optional("symbolic-ref", "-q", "--short", "HEAD")
    remote = optional("config", "remote.origin.url")
    return Checkout.cleaned(commit, branch, remote, diff + additions(untracked, members))


def additions(names: Collection[str], members: Iterable[Member]) -> str:
    """The diff that adds these untracked files."""
    wanted = set(names)
    files = {it.name: it for it in members if it.name in wanted and it.kind is MemberType.FILE}
    parts, room = [], diffs.MAX_BYTES
    for file in sorted(files.values(), key=lambda it: (it.size, it.name)):
        room -= file.size
        too_big = diffs.header(file.name) + diffs.TOO_BIG
        parts.append(too_big if room < 0 else diffs.of_file(file.name, None, content(file)))
    return "".join(sorted(parts))


def take_from(members: list[Member]) -> tuple[list[Member], Checkout | None]:
    """The members of an archive without its checkout, and that checkout."""
    found = [it for it in members if it.name == MEMBER and it.size <= _MAX_JSON_BYTES]
    checkout = Checkout.from_json(content(found[0])) if found else None
    return [it for it in members if it.name != MEMBER], checkout


def content(member: Member) -> bytes:
    with member.open() as file:
        return file.read(member.size)


def _without_credentials(url: str) -> str:
    """A user name can be a token, so only the `git@` of SSH is kept."""
    scheme, found, rest = url.partition("://")
    start, rest = (scheme + found, rest) if found else ("", url)
    user, _, place = rest.rpartition("@")
    return start + "git@" * (user == "git") + re.split("[?#]", place)[0]


def _one_line(text: str) -> str:
    return masking.text("".join(filter(str.isprintable, text)))[:500]

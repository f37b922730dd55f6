"""Which files to leave out of an upload where git itself cannot be asked."""

import os
import re
import time
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import regex
from pathspec import GitIgnoreSpec

from clusters.text import decode
from experiments.spec.repository import global_ignore_file, root_of

IGNORE_FILE = ".gitignore"
MAX_IGNORE_BYTES = 2**20
# Many keep these out of git by a global ignore file, which no archive holds. Any other rule,
# such as `!.env`, overrides them.
_SECRET_FILES = b".env\n.env.*\n.envrc\n!.env.example\n!.env.sample\n!.env.template\n"
_NAMES_SHOWN = 12
_MAX_RULES = 20_000
_SECONDS = 60.0
# pathspec lets a pattern match a path through any of its parents, and git does not. Ending both
# the pattern and the path with this mark leaves only the last name to match.
_END = "\x01"
_CLASSES = {
    "[:digit:]": "0-9",
    "[:lower:]": "a-z",
    "[:upper:]": "A-Z",
    "[:alpha:]": "a-zA-Z",
    "[:alnum:]": "a-zA-Z0-9",
}
_TOO_COSTLY = f"the {IGNORE_FILE} files have too many patterns, or too intricate ones"


@dataclass(frozen=True)
class _Rule:
    pattern: regex.Pattern[str]
    ignores: bool
    folders_only: bool


class IgnoreRules:
    """The rules of one tree. Paths are relative to its top, which is ""."""

    def __init__(self) -> None:
        self._rules: dict[str, list[_Rule]] = {}
        self._folders = {"": False}
        self._lines = 0
        self._seconds_left = _SECONDS
        self.unreadable_by_git = False  # UTF-16, as PowerShell writes it, or CR alone between lines
        self.add("", _SECRET_FILES)

    def add(self, folder: str, content: bytes) -> None:
        """Rules added later for a folder override earlier ones."""
        try:
            text = decode(content)
        except ValueError:
            text = content.decode(errors="replace")  # git still applies the other lines
        lines = [line for line in text.split("\n") if line.strip() and line[0] != "#"]
        self._lines += len(lines)
        self.unreadable_by_git |= b"\0" in content or (b"\r" in content and b"\n" not in content)
        if self._lines > _MAX_RULES or len(content) > MAX_IGNORE_BYTES:
            raise ValueError(_TOO_COSTLY)
        self._rules.setdefault(folder, []).extend(filter(None, map(_rule, lines)))

    def enter(self, folder: str) -> None:
        """Keep a folder whatever the rules say, because the user named it."""
        self._folders[folder] = False

    def ignores(self, path: str, is_folder: bool) -> bool:
        if is_folder and path in self._folders:
            return self._folders[path]
        parent, _, name = path.rpartition("/")
        ignored = name == ".git" or self.ignores(parent, True) or self._matches(path, is_folder)
        if is_folder:
            self._folders[path] = ignored
        return ignored

    def left_out(self, paths: Iterable[str]) -> list[str]:
        """Names for ignored paths: an ignored folder stands for all that is in it."""
        names = set()
        for name in paths:
            parent = name.rstrip("/")
            while (parent := parent.rpartition("/")[0]) and self.ignores(parent, True):
                name = f"{parent}/"
            names.add(name)
        return in_order(names)

    def _matches(self, path: str, is_folder: bool) -> bool:
        folder = path
        while folder:
            folder = folder.rpartition("/")[0]
            below = path[len(folder) :].lstrip("/") + _END
            for rule in reversed(self._rules.get(folder, ())):
                if (is_folder or not rule.folders_only) and self._search(rule, below):
                    return rule.ignores
        return False

    def _search(self, rule: _Rule, path: str) -> bool:
        """Match with a time limit, since an uploaded pattern can take exponential time."""
        started = time.monotonic()
        try:
            found = rule.pattern.search(path, timeout=2)
        except TimeoutError:
            raise ValueError(_TOO_COSTLY) from None
        self._seconds_left -= time.monotonic() - started
        if self._seconds_left < 0:
            raise ValueError(_TOO_COSTLY)
        return found is not None


def inherited(folder: Path) -> tuple[IgnoreRules, str]:
    """The rules that reach `folder` from its repository, and its path in that repository."""
    ignores = IgnoreRules()
    top = root_of(folder) or folder
    if root_of(folder):
        ignores.add("", read_rules(global_ignore_file().resolve()))
    ignores.add("", read_rules(_git_directory(top) / "info" / "exclude"))
    names = folder.relative_to(top).parts
    for depth in range(len(names)):
        ignores.add("/".join(names[:depth]), read_rules(top.joinpath(*names[:depth], IGNORE_FILE)))
    ignores.enter("/".join(names))
    return ignores, "/".join(names)


def in_order(left_out: Iterable[str]) -> list[str]:
    """Sorted for display: without `.git`, and with caches last, as they matter least."""
    names = (it for it in left_out if ".git" not in it.split("/"))
    return sorted(names, key=lambda it: ("__pycache__" in it, ".env" not in it, it.count("/"), it))


def describe_left_out(names: Sequence[str]) -> str:
    if not names:
        return ""
    more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
    listed = ", ".join(it if it.isprintable() else ascii(it) for it in names[:_NAMES_SHOWN])
    return f"Left out of the upload, as ignored or as likely to hold secrets: {listed}{more}."


def read_rules(path: Path) -> bytes:
    return path.read_bytes() if os.path.isfile(path) and not path.is_symlink() else b""


def _git_directory(top: Path) -> Path:
    """A submodule or a worktree has a file there that points to the real directory."""
    git = top / ".git"
    if git.is_file():
        git = top / os.fsdecode(git.read_bytes()).removeprefix("gitdir:").strip()
    return git / os.fsdecode(read_rules(git / "commondir")).strip()


def _rule(line: str) -> _Rule | None:
    bare = line.rstrip(" ")
    escapes = len(bare) - len(bare.rstrip("\\"))
    if len(line) > 1000 or (escapes % 2 and bare == line):
        return None
    line = f"{bare} " if escapes % 2 else bare
    glob = line.removeprefix("!").removesuffix("/")
    if not glob.strip("/"):
        return None
    for name, members in _CLASSES.items():
        glob = glob.replace(name, members)
    if glob.rpartition("/")[2] == "**":
        glob += "/*"
    sign = "!" if line[0] == "!" else ""
    try:
        with warnings.catch_warnings(action="ignore"):  # `re` remarks on patterns such as [[a]
            found = GitIgnoreSpec.from_lines([sign + glob + _END]).patterns
        expressions = [regex.compile(it.regex.pattern) for it in found if it.regex]
    except (ValueError, regex.error, re.error):  # git skips what it cannot read, too
        return None
    return _Rule(expressions[0], not sign, line.endswith("/")) if expressions else None

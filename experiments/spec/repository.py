"""Asking git which files of a folder it would commit."""

import os
import re
import subprocess
import unicodedata
from collections import defaultdict
from pathlib import Path

from clusters.text import shown

_LIST = ["ls-files", "-zt", "--cached", "--others", "--exclude-standard"]
# A hook's variables would point git at the hook's repository, whatever the folder.
_REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")
_SECONDS = 300


class GitUnavailable(Exception):
    """git is not installed, or refuses to read the repository."""


class GitFiles:
    """Tracked files, and untracked ones that are not ignored. A nested repository is one name."""

    def __init__(self, top: Path) -> None:
        self._top = top
        lines = os.fsdecode(run_git(top, *_LIST)).split("\0")
        listed = {it[2:].rstrip("/"): it[:1] for it in lines}
        self.names = listed.keys() - {"", "."}
        self.untracked = {name for name, tag in listed.items() if tag == "?"}
        self._spellings: dict[str, set[str]] = defaultdict(set)
        for name in self.names:
            while name and name not in self._spellings[_case_folded(name)]:
                self._spellings[_case_folded(name)].add(name)
                name = name.rpartition("/")[0]

    def has(self, name: str) -> bool:
        """True for a listed file or a parent folder. On macOS and Windows, case may differ."""
        spellings = self._spellings.get(_case_folded(name), set())
        return name in spellings or any(self._is_same(name, other) for other in spellings)

    def _is_same(self, name: str, other: str) -> bool:
        try:
            return os.path.samestat((self._top / name).lstat(), (self._top / other).lstat())
        except OSError:  # it is tracked, and has been deleted
            return False


def root_of(folder: Path) -> Path | None:
    return next((it for it in (folder, *folder.parents) if os.path.exists(it / ".git")), None)


def global_ignore_file() -> Path:
    """Where the user's own git configuration puts it."""
    home = Path(os.path.expanduser("~"))
    folder = Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config") / "git"
    settings = [it for it in (folder / "config", home / ".gitconfig") if os.path.isfile(it)]
    text = "\n".join(os.fsdecode(it.read_bytes()) for it in settings)
    named = re.findall(r'(?im)^\s*excludesfile\s*=\s*"?([^"#;\r\n]+)', text)
    return Path(os.path.expanduser(named[-1].strip())) if named else folder / "ignore"


def run_git(folder: Path, *arguments: str) -> bytes:
    env = {name: it for name, it in os.environ.items() if name not in _REPOSITORY_VARIABLES}
    try:
        command = ["git", "-C", str(folder), "-c", "core.fsmonitor=", *arguments]
        done = subprocess.run(command, env=env, capture_output=True, timeout=_SECONDS)
    except FileNotFoundError:
        raise GitUnavailable("it is not installed") from None
    except (OSError, subprocess.TimeoutExpired) as error:
        raise GitUnavailable(str(error)) from None
    if done.returncode:
        said = os.fsdecode(done.stderr).strip().partition("\n")[0]
        raise GitUnavailable(f"it says {shown(said)}")
    return done.stdout


def _case_folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()

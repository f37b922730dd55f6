"""The files of a folder on this machine that an upload takes."""

import os
import posixpath
import stat
from pathlib import Path

from experiments.spec.gitignore import IGNORE_FILE, inherited, read_rules
from experiments.spec.limits import MAX_CODE_FILES
from experiments.spec.members import Member, MemberType, relative_name
from experiments.spec.repository import GitFiles, GitUnavailable, root_of


class Folder:
    """In a repository git chooses the files. The ignore rules decide the rest, such as which
    empty folders to keep."""

    def __init__(self, top: Path) -> None:
        self.members: list[Member] = []
        self.left_out: list[str] = []
        self.warnings: list[str] = []
        self._add(top, "")

    def _add(self, top: Path, below: str) -> None:
        git, (ignores, prefix) = self._git_files(top), inherited(top)
        folders = [""]
        while folders and len(self.members) <= MAX_CODE_FILES:
            folder = folders.pop()
            inside = posixpath.join(prefix, folder).rstrip("/")
            ignores.add(inside, read_rules(top / folder / IGNORE_FILE))
            for entry in sorted(os.scandir(top / folder), key=lambda entry: entry.name):
                path, name = Path(entry.path), posixpath.join(folder, entry.name)
                is_folder = entry.is_dir(follow_symlinks=False)
                if not (is_folder or entry.is_symlink() or entry.is_file()):
                    continue  # like git, no sockets or pipes
                is_repository = is_folder and os.path.exists(path / ".git")
                is_kept = git is not None and git.has(name)
                is_plain_folder = is_folder and not is_repository
                is_doubtful = git and ignores.unreadable_by_git and name in git.untracked
                if git is None or is_doubtful or (is_plain_folder and not is_kept):
                    is_kept = not ignores.ignores(posixpath.join(inside, entry.name), is_folder)
                if not is_kept:
                    self.left_out.append(below + name + "/" * is_folder)
                    continue
                self.members.append(local_member(path, relative_name(below + name)))
                if is_repository and (git is None or name in git.names):
                    self._add(path, f"{below}{name}/")
                elif is_folder:
                    folders.append(name)

    def _git_files(self, top: Path) -> GitFiles | None:
        if root_of(top) is None:
            return None
        try:
            git = GitFiles(top)
        except GitUnavailable as error:
            self.warnings.append(
                f"Git could not list the files of {top}: {error}. The ignore files alone chose "
                "what to send, so a file that was added with `git add -f` may be left out."
            )
            return None
        # The user named this folder, though a repository above it may ignore all of it.
        return git if git.names or root_of(top) == top else None


def local_member(path: Path, name: str) -> Member:
    status = path.lstat()
    if stat.S_ISLNK(status.st_mode):
        return Member(name, MemberType.LINK, target=os.readlink(path))
    if stat.S_ISDIR(status.st_mode):
        return Member(name, MemberType.FOLDER, mode=status.st_mode)
    return Member(
        name, MemberType.FILE, status.st_size, status.st_mode, open=lambda: path.open("rb")
    )

"""Diffs as git writes them, without the credentials in them."""

import difflib
import re
from collections.abc import Collection
from dataclasses import dataclass

from experiments import masking
from experiments.masking.files import is_credential_file

MAX_BYTES = 2**20  # of one diff, and of a file that is compared
MAX_LINES = 10_000  # of a file that is compared, as the cost can be quadratic
CUT = "\\ The diff is cut here: it is too long.\n"
WITHHELD = "\\ Not shown, as the name says that this file holds credentials.\n"
TOO_BIG = "\\ Not shown, as the file is too big, or the portal has no copy of it.\n"

_HEADER = re.compile(r'diff --git "?a/.* "?b/(.*?)"?\n')


@dataclass(frozen=True)
class FileDiff:
    path: str
    lines: list[str]  # after its `diff --git` line

    @property
    def body(self) -> list[str]:
        """Without the lines that only repeat its name."""
        start = next((n for n, it in enumerate(self.lines) if it[:2] in ("@@", "\\ ")), None)
        return self.lines[start:]

    @property
    def added(self) -> int:
        return sum(line.startswith("+") for line in self.body)

    @property
    def removed(self) -> int:
        return sum(line.startswith("-") for line in self.body)


def header(path: str) -> str:
    path = path.replace("\n", "\\n")
    return f"diff --git a/{path} b/{path}\n"


def of_file(path: str, old: bytes | None, new: bytes | None) -> str:
    """None is for a side that has no such file."""
    start, name = header(path), path.replace("\n", "\\n")
    if old is None or new is None:
        start += f"{'new' if old is None else 'deleted'} file mode 100644\n"
    names = "/dev/null" if old is None else f"a/{name}", "/dev/null" if new is None else f"b/{name}"
    if b"\0" in (old or b"") or b"\0" in (new or b""):
        return f"{start}Binary files {names[0]} and {names[1]} differ\n"
    before, after = (_lines((it or b"").decode(errors="replace")) for it in (old, new))
    if min(len(before), len(after)) > MAX_LINES:
        return start + TOO_BIG
    lines = difflib.unified_diff(before, after, *names)
    ending = "\n\\ No newline at end of file\n"
    return start + "".join(line if line.endswith("\n") else line + ending for line in lines)


def cleaned(diff: str, secrets: Collection[bytes] = ()) -> str:
    """Text that may be stored and shown."""
    diff = diff.replace("\0", "\ufffd").encode(errors="replace").decode()
    if len(diff) > MAX_BYTES:
        diff = diff[: diff.rfind("\n", 0, MAX_BYTES - len(CUT)) + 1] + CUT
    parts = []
    for section in _sections(diff):
        found = _HEADER.match(section)
        is_withheld = found and is_credential_file(found[1])
        parts.append(found[0] + WITHHELD if found and is_withheld else _masked(section, secrets))
    return "".join(parts)


def split(diff: str) -> list[FileDiff]:
    found = ((_HEADER.match(section), section) for section in _sections(diff))
    return [FileDiff(it[1], text[it.end() :].split("\n")[:-1]) for it, text in found if it]


def _masked(section: str, secrets: Collection[bytes]) -> str:
    text = masking.text(section, secrets)
    return text if text.endswith("\n") else f"{text}\n"


def _sections(diff: str) -> list[str]:
    return [it for it in re.split(r"(?m)^(?=diff --git )", diff) if it]


def _lines(text: str) -> list[str]:
    """Only a line feed ends one, as for git."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)

"""Reading the records of `qstat -f`, which PBS Pro and Torque print alike, wrapped or not.

A newline in a job's variables or in its qsub arguments is printed as it is, so those can imitate
any line. The variables are cut out before anything is read.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Generic, TypeVar

from clusters.shell import decode_output

T = TypeVar("T")

JOB_ID = r"[0-9]{1,20}(?:\[[0-9]{0,20}\])?(?:\.[A-Za-z0-9][A-Za-z0-9_.:@-]*)?"
_ATTRIBUTE = re.compile(r"^    ([\w.-]+) = (.*)\n", re.MULTILINE)
_ENVIRONMENT = "\n    Variable_List = "
_ARGUMENTS = ("Submit_arguments", "submit_args")
# A comma inside a value is escaped, so no value can imitate these two.
_NEXT_ENVIRONMENT = re.compile(rf"{_ENVIRONMENT}.*?(?<!\\),PBS_O_")
_LAST_VARIABLES = re.compile(r"(?<!\\)(?:\\\\)*,PBS_O_QUEUE=[^,\n]*(?:,PBS_O_HOST=[^,\n]*)?$", re.M)
_ESCAPED_LINE = re.compile(r"(?>(?:[^\\\n]+|\\.)*)", re.DOTALL)


@dataclass(frozen=True)
class PBSRecord:
    id: str
    attributes: dict[str, str]
    is_whole: bool  # false if the answer stops in the middle of it

    def text(self, name: str) -> str:
        return self.attributes.get(name, "")

    def number(self, name: str) -> int | None:
        return int(self.text(name)) if re.fullmatch(r"-?[0-9]{1,18}", self.text(name)) else None

    def seconds(self, name: str) -> int | None:
        return duration(self.text(name))

    @property
    def raw(self) -> str:
        lines = (f"    {name} = {value}" for name, value in self.attributes.items())
        return "\n".join((f"Job Id: {self.id}", *lines))


class JobIdIndex(Generic[T]):
    """Looks up values by job id. qstat may lengthen or shorten the server part of an id."""

    def __init__(self, items: Iterable[tuple[str, T]]) -> None:
        self._items: dict[str, list[tuple[str, T]]] = defaultdict(list)
        for job_id, item in items:
            number, server = _split(job_id)
            self._items[number].append((server, item))

    def find(self, job_id: str) -> list[T]:
        number, server = _split(job_id)
        filed = self._items.get(number, ())
        return [item for other, item in filed if server == other or not (server and other)]


def duration(text: str) -> int | None:
    """Seconds in [[[DD:]HH:]MM:]SS."""
    if not re.fullmatch(r"[0-9]{1,9}(:[0-9]{1,9}){0,3}", text):
        return None
    parts = reversed(text.split(":"))
    return sum(int(part) * unit for part, unit in zip(parts, (1, 60, 3600, 86400), strict=False))


def pbspro_environment_end(text: str, start: int) -> int:
    """PBS Pro marks no newline in a value, but its server puts the queue's name last."""
    following = _NEXT_ENVIRONMENT.search(text, start)
    last = _LAST_VARIABLES.search(text, start, following.start() if following else len(text))
    if last:
        return last.end()
    end = text.find("\n", start)
    return end if end >= 0 else len(text)


def torque_environment_end(text: str, start: int) -> int:
    """Torque puts a backslash before each newline in a value."""
    line = _ESCAPED_LINE.match(text, start)
    return line.end() if line else start


def read_jobs(stdout: bytes, environment_end: Callable[[str, int], int]) -> list[PBSRecord]:
    text, kept, position = _unwrap(stdout), [], 0
    while (start := text.find(_ENVIRONMENT, position)) >= 0:
        kept.append(text[position:start])
        position = environment_end(text, start + len(_ENVIRONMENT))
    sections = _sections("".join((*kept, text[position:])), "Job Id")
    return [
        PBSRecord(job_id, _job_attributes(body), body.endswith("\n\n"))
        for job_id, body in sections
        if re.fullmatch(JOB_ID, job_id)
    ]


def read_settings(stdout: bytes, kind: str) -> list[PBSRecord]:
    """The records of each `Queue` or `Server`. A repeated attribute's values are joined."""
    records = []
    for name, body in _sections(_unwrap(stdout), kind):
        values = defaultdict(list)
        for key, value in _ATTRIBUTE.findall(body.partition("\n\n")[0] + "\n"):
            values[key].append(value.strip())
        attributes = {key: ",".join(parts) for key, parts in values.items()}
        records.append(PBSRecord(name, attributes, "\n\n" in body))
    return records


def _unwrap(stdout: bytes) -> str:
    if stdout.count(b"\r\n") == stdout.count(b"\n"):
        stdout = stdout.replace(b"\r\n", b"\n")  # a site's wrapper ran qstat on a terminal
    # Torque wraps in the middle of a character, so this comes before decoding.
    return decode_output(stdout.replace(b"\n\t", b""))


def _sections(text: str, kind: str) -> list[tuple[str, str]]:
    """Each heading's name with the text below it. Only the first need not follow a blank line."""
    # A banner or a colour code may come before it with no newline.
    first = re.search(rf"^{kind}: |{kind}: (?=\S+\n    \w)", text, re.MULTILINE)
    parts = re.split(rf"(?<=\n\n){kind}: ", text[first.end() :]) if first else []
    return [(name.strip(), body) for name, _, body in (part.partition("\n") for part in parts)]


def _job_attributes(body: str) -> dict[str, str]:
    attributes: dict[str, str] = {}
    past_arguments = False
    for name, value in _ATTRIBUTE.findall(body):
        if name in _ARGUMENTS:  # they can hold variables too, and follow any real exit status
            past_arguments = True
        elif not (past_arguments and name.lower() == "exit_status"):
            attributes.setdefault(name, value.strip())
    return attributes


def _split(job_id: str) -> tuple[str, str]:
    number, _, server = job_id.partition("@")[0].partition(".")
    return number, re.split(r"[.:]", server)[0].lower()

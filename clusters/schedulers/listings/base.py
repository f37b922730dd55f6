"""What a listing provides. Like a scheduler adapter, it builds commands and parses their answers.

A command covers all of the user's jobs, with a number of calls that does not depend on theirs.
"""

import posixpath
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import Enum, auto

from clusters.schedulers.base import JobState, JobStatus

MAX_TASKS = 100_000
USER = '"$(id -un)"'
IN_UTC = "export TZ=UTC LC_TIME=C"  # clients print local times without a zone
UNREADABLE = JobStatus(JobState.ENDING, comment="Its state cannot be read.")

_ID = re.compile(
    r"(\d{1,18})(?:[_.](\d{1,9})|\[(\d{0,9})\]|_\[[\d,:%-]+\]|\.\d+-\d+(?::\d+)?)?"
    r"(?:[.;@][\w.:@-]*[A-Za-z][\w.:@-]*)?",
    re.ASCII,
)
_TIME_FORMATS = ("%a %b %d %H:%M:%S %Y", "%Y-%m-%dT%H:%M:%S", "%m/%d/%Y %H:%M:%S")


class LogWriting(Enum):
    """What the scheduler does with a log file that already exists."""

    TRUNCATED = auto()  # as the job starts
    APPENDED = auto()
    COPIED = auto()  # over it, once the job has ended


@dataclass(frozen=True)
class ListedJob:
    """A job, or one task of an array. What the scheduler does not tell is empty."""

    id: str  # as the scheduler's commands take it
    name: str
    status: JobStatus
    submitted_at: datetime | None = None
    started_at: datetime | None = None  # its latest start, unless it is queued again
    ended_at: datetime | None = None
    restarts: int = 0  # counted only where a requeue resets `submitted_at`
    task_number: str = ""  # Slurm numbers each task as a job
    directory: str = ""
    log_paths: tuple[str, ...] = ()  # standard output, then standard error
    queue: str = ""
    nodes: int = 1
    walltime: int | None = None

    @property
    def number(self) -> str:
        """The job's, or its array's."""
        return split_id(self.id)[0]

    @property
    def task(self) -> int | None:
        return split_id(self.id)[1]


class Listing(ABC):
    log_writing: LogWriting

    def routed(self, directives: Sequence[str]) -> "Listing":
        """As `Scheduler.routed`."""
        return self

    @abstractmethod
    def jobs_command(self) -> str: ...

    @abstractmethod
    def parse_jobs(self, exit_code: int, stdout: bytes, stderr: bytes) -> list[ListedJob]:
        """All that are live, and perhaps some that have ended. Raises `SchedulerUnavailable`."""

    @abstractmethod
    def history_command(self, since: datetime) -> str: ...

    @abstractmethod
    def parse_history(self, exit_code: int, stdout: bytes, stderr: bytes) -> list[ListedJob]:
        """Those that have left the scheduler, as far as the site keeps records."""

    @abstractmethod
    def cancel_command(self, job_ids: Sequence[str]) -> str:
        """Ids get recycled, so the caller has just seen these in a listing."""

    def script_command(self, job_id: str) -> str:
        """Prints the job's script. Empty unless the scheduler gives that to its user."""
        return ""


def split_id(text: str) -> tuple[str, int | None]:
    """The number and the task in an id such as `12`, `12_3`, `12.3` or `12[3].server`."""
    found = _ID.fullmatch(text)
    if not found:
        raise ValueError("Give the scheduler's id of a job, such as 4711, or 4711_2 for one task.")
    task = found[2] or found[3]
    return str(int(found[1])), int(task) if task else None


def read_tasks(text: str) -> list[int]:
    """`1,4-8:2` is 1, 4, 6 and 8."""
    tasks: list[int] = []
    for first, last, step in re.findall(r"(\d{1,9})(?:-(\d{1,9})(?::(\d{1,9}))?)?", text):
        tasks += range(int(first), int(last or first) + 1, int(step or 1) or 1)[:MAX_TASKS]
    return tasks[:MAX_TASKS]


def read_time(text: str) -> datetime | None:
    """Unix time in seconds or milliseconds, or a date that was printed under `IN_UTC`."""
    if found := re.fullmatch(r"([1-9]\d{9})(\d{3})?", text):
        return datetime.fromtimestamp(int(found[1]), UTC)
    for form in _TIME_FORMATS:
        with suppress(ValueError):
            moment = datetime.strptime(text.partition(".")[0], form).replace(tzinfo=UTC)
            return moment if moment.year > 1970 else None
    return None


def usable_path(path: str) -> str:
    """Empty unless it is absolute and whole. PBS garbles all that is not ASCII."""
    is_usable = path.startswith("/") and not {"\n", "\ufffd"} & set(path)
    return posixpath.normpath(path) if is_usable else ""


def log_paths(directory: str, *paths: str) -> tuple[str, ...]:
    absolute = (usable_path(posixpath.join(directory, path)) for path in paths if path)
    return tuple(dict.fromkeys(path for path in absolute if path and path != "/dev/null"))

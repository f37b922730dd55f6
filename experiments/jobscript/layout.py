"""Where things are on the cluster. `remote/` writes this layout, and docs/architecture.md shows it.

Paths are built from the portal's own keys and numbers, never from a name that a user chose.
"""

import hashlib
import re
from dataclasses import dataclass

LAYOUT_VERSION = 2
UPGRADED_BIN = f"bin/{LAYOUT_VERSION}"  # the current scripts, in an experiment of an earlier layout

JOURNAL = "journal"
JOB_LOG = "scheduler.log"
LAUNCH_LOG = ".qboard/launch.log"
TIMELINE = ".qboard/timeline.json"
TIMELINE_SUMMARY = ".qboard/timeline-summary.json"

_RESUMED = re.compile(r"\A\.qboard/\d+/", re.A)
_RANK_FILE = re.compile(r"\.qboard/ranks/(\d{1,7})@([\w.-]{1,255})@(\d{1,9})\.(log|jsonl)", re.A)
_EVENT_WRITER = re.compile(r"tfevents\.\d+\.([\w.-]{1,255}?)(?:\.(\d{1,9})\.\d+(?:\.v2)?)?", re.A)


def job_name(token: str) -> str:
    return f"qb-{token}"


def job_directory(experiment: str, token: str) -> str:
    return f"{experiment}/jobs/{token}"


def attempt_directory(experiment: str, run: int, attempt: int) -> str:
    return f"{experiment}/{run}/{attempt}"


def checkpoint_directory(attempt: str) -> str:
    return f"{attempt.rpartition('/')[0]}/checkpoints"


def export_file(job: str, attempt_id: int, path: str) -> str:
    """Where the rows of the database at `path` are written as text."""
    return f"{job}/export-{attempt_id}-{hashlib.sha256(path.encode()).hexdigest()[:20]}"


def kept_link(job: str, path: str) -> str:
    """A hard link to a metrics file, by which it is read to its end if the program deletes it."""
    return f"{job}/events-{hashlib.sha256(path.encode()).hexdigest()[:20]}"


def kept_rank_file(experiment: str, run: int, attempt: int, path: str) -> str:
    """Where a rank's file really is. Its path in the run's directory leads through a link."""
    return f"{experiment}/attempts/{run}.{attempt}/{own_file(path).removeprefix('.qboard/')}"


def kept_copy(experiment: str, run: int, attempt: int, path: str) -> str:
    """Where the next attempt keeps a metrics file as this attempt left it."""
    return f"{experiment}/attempts/{run}.{attempt}/kept/{path}"


def own_file(path: str) -> str:
    """In an earlier attempt's directory, an attempt's own files are in `.qboard/<attempt>`."""
    return _RESUMED.sub(".qboard/", path)


def link_name(label: str, number: int) -> str:
    """The name of CANDLE's `run/<id>` link. One that had to be altered gets the run's number."""
    safe = re.sub(r"[^A-Za-z0-9_.+-]|^[.-]", "_", label)[:100]
    return safe if safe and safe == label else f"{safe}~{number}"


@dataclass(frozen=True)
class RankFile:
    rank: int
    host: str
    pid: int
    is_log: bool


def rank_file(path: str) -> RankFile | None:
    found = _RANK_FILE.fullmatch(own_file(path))
    return RankFile(int(found[1]), found[2], int(found[3]), found[4] == "log") if found else None


def event_writer(path: str) -> tuple[str, int | None]:
    """The host and, for most libraries, the process that an event file is named after."""
    name = path.rpartition("/")[2]
    found = _EVENT_WRITER.fullmatch(name, max(name.find("tfevents"), 0))
    return (
        (found[1].partition(".")[0], int(found[2]) if found[2] else None) if found else ("", None)
    )

"""Reading Cobalt's qstat, as a table or in `-l` blocks, and a job's .cobaltlog."""

import re
from dataclasses import dataclass
from itertools import pairwise

from clusters.schedulers.base import Cause, JobState, JobStatus
from clusters.shell import decode_output

_MOST_HOSTS = 100_000
_STATES = {
    "queued": (JobState.QUEUED, ""),
    "preempted": (JobState.QUEUED, "It was preempted, and waits to run again."),
    "user_hold": (JobState.HELD, "It is held by its user."),
    "admin_hold": (JobState.HELD, "It is held by the site."),
    "dep_hold": (JobState.HELD, "It waits for another job."),
    "dep_fail": (JobState.HELD, "A job that it depends on failed. Release or cancel it."),
    "maxrun_hold": (JobState.HELD, "The queue's limit on running jobs is reached."),
    "starting": (JobState.RUNNING, "Its nodes are starting, which can take half an hour."),
    "running": (JobState.RUNNING, ""),
    "preempting": (JobState.ENDING, "It is being preempted."),
    "killing": (JobState.ENDING, ""),
    "exiting": (JobState.ENDING, ""),
    "done": (JobState.ENDING, ""),  # how it ended is only in its log
}
_SHOWN = ("jobid", "jobname", "user", "queue", "state", "nodes", "walltime", "runtime", "location")
_ABSENT = ("", "None", "N/A", "-")

_STAMP = r"\w{3} \w{3} +[0-9]+ [0-9:]{8} [0-9]{4}(?: [-+][0-9]{4} \([^)\n]*\))? "
_COMPLETED = re.compile(r"task completed normally with an exit code of (-?[0-9]{1,9}|None);")
_KILLS = {
    "maximum execution time exceeded": Cause.WALLTIME,
    "user delete requested": Cause.CANCELLED,
    "user delete with signal": Cause.CANCELLED,
    "forced delete requested": Cause.CANCELLED,
    "pending user delete;": Cause.CANCELLED,
    "execution failure;": Cause.LAUNCH_FAILURE,
}

Row = dict[str, str]  # cells by their column's name in lower case; absent values are left out


@dataclass(frozen=True)
class CobaltListing:
    rows: list[Row]
    is_whole: bool  # whether a job that is not listed is certainly absent


def read_listing(stdout: bytes, key: str) -> CobaltListing | None:
    """The rows that have a `key`, which is the first field of a block. None for any other form."""
    if not stdout.strip():
        return CobaltListing([], is_whole=True)
    if table := re.search(rb"(?m)^(.+)\n=+\n", stdout):
        return _read_table(table[1], stdout[table.end() :], key)
    return _read_blocks(decode_output(stdout), key)


def job_status(row: Row) -> JobStatus | None:
    if row.get("state") not in _STATES:
        return None
    state, comment = _STATES[row["state"]]
    return JobStatus(
        state=state,
        name=row.get("jobname"),
        hosts=_hosts(row.get("location", "")),
        comment=comment,
        raw="\n".join(f"{name}: {row[name]}" for name in _SHOWN if name in row),
    )


def read_final_statuses(stdout: bytes) -> dict[str, JobStatus]:
    """The final statuses in one or more logs, each of which starts with its `Jobid:` line."""
    parts = re.split(r"(?m)^Jobid: ([0-9]+)\n", decode_output(stdout))
    endings = {job_id: _ending(log) for job_id, log in zip(parts[1::2], parts[2::2], strict=True)}
    return {job_id: status for job_id, status in endings.items() if status}


def _ending(log: str) -> JobStatus | None:
    # If lines have time stamps, one without is part of a variable in the logged environment.
    stamp = _STAMP if re.search(f"(?m)^{_STAMP}", log) else ""
    lines = list(re.finditer(rf"(?m)^{stamp}(?:Info|ERROR|Error): (.*)", log))
    raw = "\n".join(line[0] for line in lines)
    for line in lines:  # a killed script may still exit by itself
        for phrase, cause in _KILLS.items():
            if line[1].startswith(phrase):
                return JobStatus(JobState.ENDED, cause=cause, comment=line[1], raw=raw)
    for line in reversed(lines):
        if completed := _COMPLETED.match(line[1]):
            exit_code = None if completed[1] == "None" else int(completed[1])
            return JobStatus(JobState.ENDED, exit_code, comment=line[1], raw=raw)
    return None


def _read_table(header: bytes, body: bytes, key: str) -> CobaltListing | None:
    """Cells can be empty or hold spaces, so they are cut where the header's names start."""
    columns = list(re.finditer(rb"\S+", header))
    names = [decode_output(column[0]).lower() for column in columns]
    if key not in names:
        return None
    starts = [column.start() for column in columns]
    *lines, unfinished = body.split(b"\n")
    aligned = [
        line
        for line in lines
        if len(line) > starts[-1] and all(line[start - 1] == ord(" ") for start in starts[1:])
    ]
    rows = []
    for line in aligned:
        cells = (decode_output(line[a:b]) for a, b in pairwise([*starts, len(line)]))
        rows.append(_row(list(zip(names, cells, strict=True))))
    rows = [row for row in rows if key in row]
    return CobaltListing(rows, not unfinished and len(rows) == sum(map(bool, lines)))


def _read_blocks(text: str, key: str) -> CobaltListing | None:
    *blocks, unfinished = text.split("\n\n")
    rows = []
    for block in blocks:
        first, _, rest = block.strip("\n").partition("\n")
        if heading := re.fullmatch(rf"(?i){key}: +(\S+) *", first):
            rows.append(_row([(key, heading[1]), *re.findall(r"(?m)^    (\w+) *:(.*)", rest)]))
    rows = [row for row in rows if key in row]
    headings = len(re.findall(rf"(?im)^{key}:", text))
    is_whole = not unfinished.strip() and len(rows) == len(blocks) == headings
    return CobaltListing(rows, is_whole) if rows else None


def _row(cells: list[tuple[str, str]]) -> Row:
    # Reversed, so that the first wins: the variables, which can imitate a field, come late.
    row = {name.lower(): value.strip() for name, value in reversed(cells)}
    return {name: value for name, value in row.items() if value not in _ABSENT}


def _hosts(location: str) -> tuple[str, ...]:
    """A Cray gives node numbers (`20-22,30`), and a cluster names (`cc[001-003],cc007`)."""
    hosts: list[str] = []
    for part in filter(None, location.split(",")):
        if span := re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", part):
            prefix, first, last, suffix = "nid", span[1].zfill(5), span[2] or span[1], ""
        elif span := re.fullmatch(r"(.*?)\[(\D*)([0-9]{1,9})-([0-9]{1,9})\](.*)", part):
            prefix, first, last, suffix = span[1] + span[2], span[3], span[4], span[5]
        else:
            hosts.append(part)
            continue
        numbers = range(int(first), int(last) + 1)[: max(_MOST_HOSTS - len(hosts), 0)]
        hosts += (f"{prefix}{number:0{len(first)}}{suffix}" for number in numbers)
    return tuple(hosts)

"""Reading what Grid Engine's qstat and qacct print. Checked against Son of Grid Engine 8.1.9."""

import html
import re
from collections import defaultdict

from clusters.schedulers.base import Cause, JobState, JobStatus, SchedulerUnavailable
from clusters.shell import Result, decode_output

Record = dict[str, str]

QACCT_FIELDS = (  # a regular expression; the other forty fields are not needed
    "jobnumber|jobname|hostname|slots|failed|exit_status|ru_wallclock|cpu|maxvmem|category"
    "|deleted_by|pe_taskid"
)

_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}
_UNITS |= {"K": 2**10, "M": 2**20, "G": 2**30, "T": 2**40}
_LIMIT_WORDS = {
    Cause.WALLTIME: "It reached its time limit.",
    Cause.MEMORY: "It passed its memory limit.",
    Cause.CPU_TIME: "It reached its limit of CPU time.",
}
_KILLED = (
    "It was killed with SIGKILL. Grid Engine does not record whether that came from qdel, "
    "from a node that ran out of memory, or from somebody else."
)
# qacct's `failed` codes; see sge_status(5).
_SOME_LIMIT, _SIGNALLED = 37, 100
_NAMED_LIMITS = {44: Cause.WALLTIME, 45: Cause.CPU_TIME, 46: Cause.MEMORY}
_SCRIPT_EXITED = (0, 30)
_NODE_LOST = (19, 21, 22)
_REQUEUED = (24, 25)

# The tasks of a parallel job have records too, which can be written long before the job's own.
# Son of Grid Engine leaves them out with -m, which other versions lack; Univa's marks them.
_MASTERS_ONLY = r"$(qacct -help 2>&1 | sed -n 's/^ *\[-m\].*master.*/-m/p')"
_WITH_LOST_NODE = (
    "awk '/^=====/ { if (lost) print record; lost = 0; record = $0; next } "
    '{ record = record "\\n" $0 } '
    f'$1 == "failed" && $2 ~ /^({"|".join(map(str, _NODE_LOST))})$/ {{ lost = 1 }} '
    "END { if (lost) print record }'"
)


def accounting_command(since: str, names: str = "", fields: str = QACCT_FIELDS) -> str:
    """The user's jobs that started after `since`, and before them those that lost their node.

    Those have no start time, so `-b` leaves them out. Other records without one stay out: they are
    of jobs in an error state, which may have run since. `since` and `names` are shell words.
    """
    qacct = f'qacct {_MASTERS_ONLY} -o "$(id -un)"'
    return (
        f"{{ {qacct} -e 198001010000 -j {names} 2>/dev/null | {_WITH_LOST_NODE}; "
        f"{qacct} -b {since} -j {names}; }} | grep -aE '^(=====|({fields}) )'"
    )


def read_listing(exit_code: int, stdout: bytes, stderr: bytes) -> dict[str, list[Record]]:
    """The rows of `qstat -xml` by job id; a parallel job has one for each slot.

    Names are not always valid XML, so each row is read on its own. They never hold a raw `<`.
    """
    text = decode_output(stdout)
    opened = len(re.findall(r"<job_info[\s>]", text))
    if exit_code != 0 or not opened or opened != text.count("</job_info>"):
        raise SchedulerUnavailable(Result(exit_code, stdout, stderr).error_text)
    jobs = defaultdict(list)
    for element in text.split("<job_list")[1:]:
        fields = re.findall(r"<(\w+)>([^<]*)</\1>", element)
        row = {tag: html.unescape(value.replace("%lt;", "&lt;")) for tag, value in fields}
        if "JB_job_number" not in row:
            raise SchedulerUnavailable("qstat listed a job without its number.")
        jobs[row["JB_job_number"]].append(row)
    return dict(jobs)


def from_qstat(job_id: str, rows: list[Record]) -> JobStatus | None:
    first = next((row for row in rows if row.get("master") == "MASTER"), rows[0])
    meaning = _parse_state(job_id, first.get("state", ""))
    if not meaning or "JB_name" not in first:
        return None
    queues = (row.get("queue_name", "") for row in (first, *rows))
    return JobStatus(
        state=meaning[0],
        comment=meaning[1],
        name=first["JB_name"],
        hosts=tuple(dict.fromkeys(queue.partition("@")[2] for queue in queues if "@" in queue)),
        raw="\n".join(f"{tag}={value}" for tag, value in first.items()),
    )


def read_accounting_records(stdout: bytes) -> list[Record]:
    blocks = re.split(r"^={10,}$", decode_output(stdout), flags=re.MULTILINE)[1:]
    return [dict(re.findall(r"^(\w+) +(.*?) *$", block, re.MULTILINE)) for block in blocks]


def from_qacct(record: Record, *, was_deleted: bool = False) -> JobStatus | None:
    """None if the job was requeued, as the record of its next start is still to come."""
    failed, code = (re.match(r"\d{1,3}\b", record.get(f, "")) for f in ("failed", "exit_status"))
    if not (failed and code) or int(failed[0]) in _REQUEUED:
        return None
    exit_code, cause, comment = _ending(record, int(failed[0]), int(code[0]))
    if was_deleted and comment == _KILLED:
        exit_code, cause, comment = None, Cause.CANCELLED, "It was deleted with qdel."
    host = record.get("hostname", "UNKNOWN")
    return JobStatus(
        state=JobState.ENDED,
        exit_code=exit_code,
        cause=cause,
        name=record["jobname"],
        hosts=() if host == "UNKNOWN" else (host,),
        comment=comment,
        raw="\n".join(f"{field} {value}" for field, value in record.items()),
    )


def read_seconds(text: str) -> float | None:
    """A duration such as `90`, `3.5s` or `1:00:00`, with or without days in front."""
    if not re.fullmatch(r"(\d{1,9}:){0,3}\d{1,12}(\.\d+)?s?", text):
        return None
    parts = reversed(text.rstrip("s").split(":"))
    return sum(float(part) * unit for part, unit in zip(parts, (1, 60, 3600, 86400), strict=False))


def _parse_state(job_id: str, letters: str) -> tuple[JobState, str] | None:
    if not re.fullmatch(r"[dEhNPqRrSsTtwx]+", letters):
        return None
    if "d" in letters:
        return JobState.ENDING, "It is being deleted."
    if "E" in letters:
        return JobState.HELD, (
            f"It is in an error state ({letters}) and will not start. `qstat -j {job_id}` gives "
            f"the reason, and `qmod -cj {job_id}` lets it try again."
        )
    if set(letters) & set("sSTNP"):
        return JobState.RUNNING, "It is suspended."
    if set(letters) & set("rtx"):
        return JobState.RUNNING, "Grid Engine started it again." if "R" in letters else ""
    if "h" in letters:
        return JobState.HELD, f"It is held, or waits for another job ({letters})."
    return JobState.QUEUED, f"It waits for free slots. `qalter -w p {job_id}` tells what it lacks."


def _ending(record: Record, failed: int, code: int) -> tuple[int | None, Cause | None, str]:
    if record.get("deleted_by", "NONE") != "NONE":  # only Univa's and Altair's versions say
        return None, Cause.CANCELLED, f"It was deleted by {record['deleted_by']}."
    if failed in _SCRIPT_EXITED:
        return code, None, ""
    if failed in _NAMED_LIMITS:
        return None, _NAMED_LIMITS[failed], _LIMIT_WORDS[_NAMED_LIMITS[failed]]
    if failed in (_SOME_LIMIT, _SIGNALLED):
        if cause := _exceeded_limit(record, certain=failed == _SOME_LIMIT):
            return None, cause, _LIMIT_WORDS[cause]
        if code == 128 + 9:
            return code, None, _KILLED
        return code or None, None, "It was killed by a signal."
    # For these the exit status is 0, although the script did not run to its end.
    cause = Cause.NODE_FAILURE if failed in _NODE_LOST else Cause.LAUNCH_FAILURE
    return None, cause, f"Grid Engine could not run it (failed {record['failed']})."


def _exceeded_limit(record: Record, *, certain: bool) -> Cause | None:
    """One code stands for all three limits, so compare the use with the request."""
    asked = dict(re.findall(r"\b(h_rt|h_cpu|h_vmem)=([^,\s]+)", record.get("category", "")))
    slots = _read_bytes(record.get("slots", "")) or 1
    for cause, limit, use, read, scale in (
        (Cause.WALLTIME, "h_rt", "ru_wallclock", read_seconds, 1),
        (Cause.MEMORY, "h_vmem", "maxvmem", _read_bytes, slots),
        (Cause.CPU_TIME, "h_cpu", "cpu", read_seconds, slots),
    ):
        allowed, used = read(asked.get(limit, "")), read(record.get(use, ""))
        if allowed and used and used >= allowed * scale:
            return cause
    if not certain:
        return None
    # It was a limit of the queue's, or the limit on one node of several.
    return Cause.MEMORY if "h_rt" in asked else Cause.WALLTIME


def _read_bytes(text: str) -> float | None:
    found = re.fullmatch(r"(\d{1,20}(?:\.\d+)?)([kmgtKMGT]?)B?", text)
    return float(found[1]) * _UNITS[found[2]] if found else None

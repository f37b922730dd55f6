"""Reading the job records that squeue and sacct print. Checked against Slurm 22.05."""

import re
import secrets
from collections.abc import Sequence
from itertools import islice, product

from clusters.schedulers.base import Cause, JobState, JobStatus
from clusters.shell import decode_output

SQUEUE_FIELDS = ("JobID", "State", "exit_code", "RestartCnt", "NodeList", "Reason", "Name")
SACCT_FIELDS = ("JobIDRaw", "State", "ExitCode", "NodeList", "JobName")

_DELIMITER = re.compile(r"\|qb[0-9a-f]{10}\|$", re.MULTILINE)
_MAX_HOSTS = 100_000
_LAUNCH_SIGNAL = 53  # the low bits of slurmd's error for an output file that it cannot open

_LIVE = {
    "PENDING": (JobState.QUEUED, ""),
    "CONFIGURING": (JobState.QUEUED, "Its nodes are starting."),
    "POWER_UP_NODE": (JobState.QUEUED, "Its nodes are starting."),
    "EXPEDITING": (JobState.QUEUED, "Slurm put it back at the front of the queue."),
    "REQUEUED": (JobState.QUEUED, "Slurm put it back in the queue."),
    "REQUEUE_FED": (JobState.QUEUED, "Slurm put it back in the queue."),
    "REQUEUE_HOLD": (JobState.HELD, "Slurm put it back in the queue and holds it."),
    "SPECIAL_EXIT": (JobState.HELD, "Slurm put it back in the queue and holds it."),
    "RESV_DEL_HOLD": (JobState.HELD, "Its reservation was deleted."),
    "RUNNING": (JobState.RUNNING, ""),
    "REVOKED": (JobState.RUNNING, "Another cluster of the federation has taken it."),
    "RESIZING": (JobState.RUNNING, ""),
    "SIGNALING": (JobState.RUNNING, ""),
    "SUSPENDED": (JobState.RUNNING, "It is suspended."),
    "STOPPED": (JobState.RUNNING, "It was stopped by a signal."),
    "COMPLETING": (JobState.ENDING, ""),
    "STAGE_OUT": (JobState.ENDING, ""),
}
_ENDED = {
    "COMPLETED": (None, ""),
    "FAILED": (None, ""),
    "CANCELLED": (Cause.CANCELLED, "It was cancelled."),
    "TIMEOUT": (Cause.WALLTIME, "It reached its time limit."),
    "DEADLINE": (Cause.WALLTIME, "It could not end before its deadline."),
    "OUT_OF_MEMORY": (Cause.MEMORY, "It ran out of memory."),
    "PREEMPTED": (Cause.PREEMPTED, "It was preempted by another job."),
    "NODE_FAIL": (Cause.NODE_FAILURE, "One of its nodes failed."),
    "BOOT_FAIL": (Cause.NODE_FAILURE, "One of its nodes did not start."),
}
_HELD = re.compile(r"JobHeld|JobHoldMaxRequeue|DependencyNeverSatisfied|.*requeued.held")
_REASONS = {
    "Priority": "Jobs with a higher priority are ahead of it",
    "Resources": "It waits for enough free nodes",
    "JobHeldUser": "Its owner holds it; `scontrol release` lets it go",
    "JobHeldAdmin": "An administrator holds it",
    "JobHoldMaxRequeue": "It was requeued too often and is held",
    ".*requeued.held": "It failed to start and is held; `scontrol release` lets it try again",
    "DependencyNeverSatisfied": "It depends on a job that ended the wrong way, and cannot start",
    "Dependency": "It waits for another job",
    "BeginTime": "Its start time has not come",
    "PartitionTimeLimit": "It asks for more time than the partition allows, and cannot start",
    "PartitionNodeLimit": "The partition does not allow this number of nodes, so it cannot start",
    "PartitionConfig|BadConstraints": "The partition has no nodes that fit, so it cannot start",
    "PartitionDown|PartitionInactive": "The partition is not starting jobs",
    "ReqNodeNotAvail|Nodes.required|NodeDown": "Nodes that it needs are down, busy or reserved",
    "Reservation": "It waits for its reservation",
    "Licenses": "It waits for a licence",
    "InvalidAccount|AccountNotAllowed": "This Slurm account cannot be used here",
    "InvalidQOS|QOSNotAllowed": "This quality of service cannot be used here",
    r"(Assoc|QOS)Grp\w*(?<!Run)Minutes": "The Slurm account has too little time left",
    r"(Assoc|QOS)(Min|Max\w*Per(Job|Node))": "It breaks a limit for one job, and cannot start",
    "Assoc|QOS|Max": "A limit on the user or account is reached, so it waits for other jobs",
}


def new_delimiter() -> str:
    """A random field delimiter, because job names may contain any fixed one."""
    return f"|qb{secrets.token_hex(5)}|"


def read_records(stdout: bytes, fields: Sequence[str]) -> list[dict[str, str]] | None:
    """Every field ends with the delimiter, so the last one in the output is the real one.

    None if the output is something other than whole records.
    """
    text = decode_output(stdout)
    delimiters = _DELIMITER.findall(text)
    if not delimiters:
        # With $SLURM_CLUSTERS set, even an empty listing has a heading.
        return None if re.sub(r"CLUSTER: \S+", "", text).strip() else []
    values = text.split(delimiters[-1])[:-1]
    if len(values) % len(fields):
        return None
    records = []
    for start in range(0, len(values), len(fields)):
        job_id, *others = values[start : start + len(fields)]
        row = [job_id.rpartition("\n")[2], *others]
        records.append({name: value.strip(" ") for name, value in zip(fields, row, strict=True)})
    return records


def is_revoked(record: dict[str, str]) -> bool:
    """In a federation, the cluster that took the job has the true record, under the same id."""
    return record["State"] == "REVOKED"


def from_squeue(record: dict[str, str]) -> JobStatus | None:
    restarts = record["RestartCnt"]
    if not re.fullmatch(r"[0-9]{1,9}", restarts):
        return None
    return _status(record, record["Name"], record["exit_code"], int(restarts))


def from_sacct(record: dict[str, str], restarts: int) -> JobStatus | None:
    return _status(record, record["JobName"], record["ExitCode"], restarts)


def expand_hosts(folded: str) -> tuple[str, ...]:
    """`n[01-02,7],gpu3` is n01, n02, n7 and gpu3."""
    if not re.fullmatch(r"([\w.,-]|\[\d{1,9}([,-]\d{1,9})*\])+", folded, re.ASCII):
        return ()  # such as "None assigned"
    hosts: list[str] = []
    for pattern in re.findall(r"(?:[^,\[]|\[.*?\])+", folded):
        pieces = re.split(r"\[(.*?)\]", pattern)
        choices = [_numbers(piece) if i % 2 else [piece] for i, piece in enumerate(pieces)]
        hosts += map("".join, islice(product(*choices), _MAX_HOSTS - len(hosts)))
    return tuple(hosts)


def _numbers(ranges: str) -> list[str]:
    numbers: list[str] = []
    for bounds in (span.split("-") for span in ranges.split(",")):
        span = range(int(bounds[0]), int(bounds[-1]) + 1)[: _MAX_HOSTS - len(numbers)]
        numbers += (str(number).zfill(len(bounds[0])) for number in span)
    return numbers


def _status(record: dict[str, str], name: str, exit_text: str, restarts: int) -> JobStatus | None:
    word = record["State"].partition(" ")[0]  # sacct says "CANCELLED by 1001"
    exit_code = cause = None
    if word in _LIVE:
        state, comment = _LIVE[word]
        if word == "PENDING":
            reason = record.get("Reason", "")
            state = JobState.HELD if _HELD.match(reason) else state
            comment = _explain(reason)
    elif word in _ENDED and (ending := _ending(word, exit_text)):
        state = JobState.ENDED
        exit_code, cause, comment = ending
    else:
        return None
    hosts = () if state in (JobState.QUEUED, JobState.HELD) else expand_hosts(record["NodeList"])
    raw = "\n".join(f"{field}={value}" for field, value in record.items())
    return JobStatus(state, exit_code, cause, name, hosts, restarts + bool(hosts), comment, raw)


def _ending(word: str, exit_text: str) -> tuple[int | None, Cause | None, str] | None:
    # sacct prints code:signal, and squeue a raw wait status.
    found = re.fullmatch(r"([0-9]{1,10})(?::([0-9]{1,3}))?", exit_text)
    if not found:
        return None
    number = int(found[1])
    code, signal = (number, int(found[2])) if found[2] else (number >> 8 & 0xFF, number & 0x7F)
    cause, comment = _ENDED[word]
    if cause:  # 0:0 is also what a job that never started has
        return (code if code and not signal else None), cause, comment
    if signal == _LAUNCH_SIGNAL:
        return None, Cause.LAUNCH_FAILURE, "Slurm could not start it or open its output file."
    if signal:
        return 128 + signal, None, f"It was killed by signal {signal}."
    if word == "FAILED" and not code:
        return None, None, "Slurm says that it failed, and gives no exit code."
    return code, None, ""


def _explain(reason: str) -> str:
    if reason in ("", "None"):
        return ""
    words = next((words for start, words in _REASONS.items() if re.match(start, reason)), None)
    return f"{words} ({reason})." if words else f"Slurm's reason: {reason}."

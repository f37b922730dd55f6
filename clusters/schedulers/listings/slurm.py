"""Slurm's squeue and sacct. squeue is checked against 22.05."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from clusters.schedulers.base import JobState, JobStatus, SchedulerUnavailable
from clusters.schedulers.listings.base import (
    UNREADABLE,
    USER,
    ListedJob,
    Listing,
    LogWriting,
    log_paths,
    read_tasks,
    read_time,
    usable_path,
)
from clusters.schedulers.pbs_records import duration
from clusters.schedulers.slurm_clusters import SACCT_FLAG, named_in, on_cluster
from clusters.schedulers.slurm_records import (
    SACCT_FIELDS,
    SQUEUE_FIELDS,
    from_sacct,
    from_squeue,
    is_revoked,
    new_delimiter,
    read_records,
)
from clusters.shell import Result, join, quote

LIVE_FIELDS = (
    *SQUEUE_FIELDS,
    *("ArrayJobID", "ArrayTaskID", "SubmitTime", "StartTime", "EndTime", "TimeLimit", "Partition"),
    *("NumNodes", "BatchFlag", "BatchHost", "UserName", "WorkDir", "STDOUT", "STDERR"),
)
HISTORY_FIELDS = (
    *SACCT_FIELDS,
    *("JobID", "Submit", "Start", "End", "Timelimit", "Partition", "NNodes", "WorkDir"),
)
_SETTINGS = "export SLURM_TIME_FORMAT=%s SLURM_BITSTR_LEN=0"
_MAY_START_AGAIN = ("REQUEUED", "NODE_FAIL", "PREEMPTED", "RESIZING")
_NO_TASK = "4294967294"  # what %a gives outside an array


class SlurmListing(Listing):
    log_writing = LogWriting.TRUNCATED

    def __init__(self, cluster: str = "") -> None:
        self.cluster = cluster  # one of the site's several

    def routed(self, directives: Sequence[str]) -> Listing:
        names = named_in(directives)
        return SlurmListing(names[-1]) if names else self

    def jobs_command(self) -> str:
        delimiter = new_delimiter()
        columns = ",".join(f"{field}:0{delimiter}" for field in LIVE_FIELDS)
        squeue = f"squeue --user={USER} --all --array --states=all --noheader --Format='{columns}'"
        return on_cluster(self.cluster, f"{_SETTINGS}; {squeue}")

    def parse_jobs(self, exit_code: int, stdout: bytes, stderr: bytes) -> list[ListedJob]:
        records = read_records(stdout, LIVE_FIELDS)
        if exit_code != 0 or records is None or (not records and b"error" in stderr.lower()):
            raise SchedulerUnavailable(Result(exit_code, stdout, stderr).error_text)
        taken = {record["JobID"] for record in records if not is_revoked(record)}
        records = [it for it in records if not (is_revoked(it) and it["JobID"] in taken)]
        return [_live_job(record) for record in records if record["JobID"].isdecimal()]

    def history_command(self, since: datetime) -> str:
        return on_cluster(
            self.cluster,
            f"{_SETTINGS}; sacct --user={USER} {SACCT_FLAG} "
            "--allocations --duplicates --noheader --parsable "
            f"--delimiter={quote(new_delimiter())} --format={','.join(HISTORY_FIELDS)} "
            f'--starttime="$(date -d @{since.timestamp():.0f} +%Y-%m-%dT%H:%M:%S)"',
        )

    def parse_history(self, exit_code: int, stdout: bytes, stderr: bytes) -> list[ListedJob]:
        # An id has a record for each start, oldest first, and may have been another job's before.
        by_id: dict[str, list[tuple[dict[str, str], int]]] = defaultdict(list)
        for record in (exit_code == 0 and read_records(stdout, HISTORY_FIELDS)) or ():
            jobs, restarts = by_id[record["JobID"]], 0
            before = jobs[-1][0] if jobs else {}
            if before.get("JobName") == record["JobName"] and before["State"] in _MAY_START_AGAIN:
                restarts = jobs.pop()[1] + 1
            jobs.append((record, restarts))
        return [job for jobs in by_id.values() for last in jobs for job in _ended_jobs(*last)]

    def cancel_command(self, job_ids: Sequence[str]) -> str:
        scancel = f"printf '%s\\n' {join(job_ids)} | xargs -r scancel --user={USER}"
        return on_cluster(self.cluster, scancel)

    def script_command(self, job_id: str) -> str:
        return on_cluster(self.cluster, f"scontrol write batch_script {quote(job_id)} -")


def _live_job(record: dict[str, str]) -> ListedJob:
    status, is_task = from_squeue(record) or UNREADABLE, record["ArrayTaskID"].isdecimal()
    directory = usable_path(record["WorkDir"])
    return ListedJob(
        id=f"{record['ArrayJobID']}_{record['ArrayTaskID']}" if is_task else record["JobID"],
        name=record["Name"],
        status=status,
        submitted_at=read_time(record["SubmitTime"]),
        started_at=read_time(record["StartTime"]) if status.hosts else None,  # else an estimate
        ended_at=read_time(record["EndTime"]) if status.state is JobState.ENDED else None,
        restarts=_count(record["RestartCnt"]),
        task_number=record["JobID"] if is_task and status.hosts else "",
        directory=directory,
        log_paths=log_paths(directory, *_logs(record, status)),
        queue=record["Partition"],
        nodes=_count(record["NumNodes"]) or 1,
        walltime=duration(record["TimeLimit"].replace("-", ":")),
    )


def _logs(record: dict[str, str], status: JobStatus) -> list[str]:
    """squeue prints patterns as they were given, and a task's default as if it were no task."""
    if record["BatchFlag"] == "0":  # srun or salloc, whose output goes to a terminal
        return []
    is_task = record["ArrayTaskID"].isdecimal()
    values = {
        "%": "%",
        "A": record["ArrayJobID"],
        "a": record["ArrayTaskID"] if is_task else _NO_TASK,
        "b": record["ArrayTaskID"][-1:],
        "n": "0",
        "s": "batch",
        "t": "0",
        "u": record["UserName"],
        "x": record["Name"],
    }
    if status.hosts or not is_task:  # a task gets its own number as it starts
        values["j"] = values["J"] = record["JobID"]
    if status.hosts:
        values["N"] = record["BatchHost"].partition(".")[0]

    def value(found: re.Match[str]) -> str:
        text = values[found[2]]
        return text.zfill(min(int(found[1] or 0), 10)) if text.isdecimal() else text

    def expand(pattern: str) -> str:
        if is_task and pattern == f"{record['WorkDir']}/slurm-{record['JobID']}.out":
            pattern = "slurm-%A_%a.out"
        if "\\" in pattern:  # which turns the patterns off
            return pattern.replace("\\", "")
        return re.sub(r"%(\d{0,3})([%AabJjNnstux])", value, pattern)

    try:
        return [expand(record[name]) for name in ("STDOUT", "STDERR") if record[name] != "(null)"]
    except KeyError:
        return []


def _ended_jobs(record: dict[str, str], restarts: int) -> list[ListedJob]:
    """Tasks that never started share one record, such as `12_[4-9%2]`."""
    status = from_sacct(record, restarts)
    if not (status and status.state is JobState.ENDED and record["JobIDRaw"].isdecimal()):
        return []
    job = ListedJob(
        id=record["JobIDRaw"],
        name=record["JobName"],
        status=status,
        submitted_at=read_time(record["Submit"]),
        started_at=read_time(record["Start"]) if status.hosts else None,
        ended_at=read_time(record["End"]),
        restarts=restarts,
        directory=usable_path(record["WorkDir"]),
        queue=record["Partition"],
        nodes=_count(record["NNodes"]) or 1,
        walltime=duration(record["Timelimit"].replace("-", ":")),
    )
    if not (array := re.fullmatch(r"(\d{1,18})_\[?([\d,:-]+)(%\d+)?\]?", record["JobID"])):
        return [job]
    job = replace(job, task_number=job.id if status.hosts else "")
    return [replace(job, id=f"{array[1]}_{task}") for task in read_tasks(array[2])]


def _count(text: str) -> int:
    """Of a range, its start. 4294967294, which stands for no value, is 0."""
    found = re.match(r"\d{1,7}\b", text)
    return int(found[0]) if found else 0

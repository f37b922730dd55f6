"""Grid Engine's qstat and qacct. Checked against Son of Grid Engine 8.1.9."""

import html
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime

from clusters.schedulers.base import JobState, JobStatus, SchedulerUnavailable
from clusters.schedulers.gridengine_records import (
    QACCT_FIELDS,
    Record,
    accounting_command,
    from_qacct,
    from_qstat,
    read_accounting_records,
    read_listing,
    read_seconds,
)
from clusters.schedulers.listings.base import (
    IN_UTC,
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
from clusters.shell import Result, decode_output, join

_HOME = b"\nqboard-home "
_ACCOUNTING = b"\nqboard-accounting\n"
# Only `qstat -j` has a job's paths and, once it runs, its time of submission. It also has the job's
# environment, which stays on the cluster.
_DETAILS = (
    "JB_(job_number|submission_time|owner|merge_stderr|cwd|script_file|type|ja_structure"
    "|std(out|err)_path_list)|PN_path|RN_(min|max|step)|CE_(name|stringval)"
    "|detailed_job_info|unknown_jobs"
)
_NUMBERS = (  # but for qboard's own jobs
    "awk -F'[<>]' '$2 == \"JB_job_number\" { n = $3 } "
    '$2 == "JB_name" && $3 !~ /^qb-[0-9a-f]+$/ && !seen[n]++ { print n }\''
)
_ARRAY_FLAG = 0x80  # of JB_type


class GridEngineListing(Listing):
    log_writing = LogWriting.APPENDED

    def jobs_command(self) -> str:
        return f"""({IN_UTC}
jobs=$(qstat -xml -u {USER} -s prs -g t) || {{ code=$?; echo "$jobs"; exit $code; }}
printf '%s\\nqboard-home %s\\n' "$jobs" "$HOME"
numbers=$({_NUMBERS} <<<"$jobs" | paste -sd,)
[ -z "$numbers" ] && echo '</unknown_jobs>' ||
    qstat -xml -j "$numbers" | grep -aE '^ *</?({_DETAILS})[ >]')"""

    def parse_jobs(self, exit_code: int, stdout: bytes, stderr: bytes) -> list[ListedJob]:
        listing, _, rest = stdout.partition(_HOME)
        listed = read_listing(exit_code, listing, stderr)
        home, _, details = decode_output(rest).partition("\n")
        if not re.search("</(detailed_job_info|unknown_jobs)>", details):
            raise SchedulerUnavailable(Result(exit_code, b"", stderr).error_text)
        parts = re.split(r"<JB_job_number>(\d{1,18})</JB_job_number>", details)[1:]
        return [
            job
            for number, text in zip(parts[::2], parts[1::2], strict=True)
            if number in listed
            for job in _live_jobs(number, listed[number], text, home)
        ]

    def history_command(self, since: datetime) -> str:
        # `-s z` has the jobs that ended last, also where the site keeps no accounting.
        fields = f"{QACCT_FIELDS}|qname|taskid|qsub_time|start_time|end_time|cwd"
        return f"""({IN_UTC}
qstat -xml -u {USER} -s z
printf '\\nqboard-accounting\\n'
{accounting_command(f"{since:%Y%m%d%H%M}", fields=fields)})"""

    def parse_history(self, exit_code: int, stdout: bytes, stderr: bytes) -> list[ListedJob]:
        zombies, _, accounting = stdout.partition(_ACCOUNTING)
        jobs = [
            ListedJob(
                id=job_id,
                name=row.get("JB_name", ""),
                status=JobStatus(JobState.GONE),
                submitted_at=read_time(row.get("JB_submission_time", "")),
            )
            for number, rows in read_listing(0, zombies, stderr).items()
            for row in rows
            for job_id in _ids(number, row)
        ]
        jobs += filter(None, map(_ended_job, read_accounting_records(accounting)))
        return list({(job.id, job.submitted_at): job for job in jobs}.values())

    def cancel_command(self, job_ids: Sequence[str]) -> str:
        return f"printf '%s\\n' {join(job_ids)} | xargs -r qdel"


def _ids(number: str, row: Record) -> list[str]:
    return [f"{number}.{task}" for task in read_tasks(row.get("tasks", ""))] or [number]


def _live_jobs(number: str, rows: list[Record], details: str, home: str) -> Iterator[ListedJob]:
    """The tasks of an array that have ended have no rows, and are given as gone."""
    by_id: dict[str, list[Record]] = defaultdict(list)
    for row in rows:
        for job_id in _ids(number, row):
            by_id[job_id].append(row)
    if int(_element(details, "JB_type") or 0) & _ARRAY_FLAG or number not in by_id:
        first, last, step = (
            _element(details.partition("<JB_ja_structure>")[2], f"RN_{it}")
            for it in ("min", "max", "step")
        )
        by_id = {it: by_id[it] for it in _ids(number, {"tasks": f"{first}-{last}:{step}"})}
    limit = re.search(r"<CE_name>h_rt</CE_name>\s*<CE_stringval>([^<]*)", details)
    job = ListedJob(
        id=number,
        name=rows[0].get("JB_name", ""),
        status=JobStatus(JobState.GONE),
        submitted_at=read_time(_element(details, "JB_submission_time")),
        directory=usable_path(_element(details, "JB_cwd") or home),
        walltime=int(read_seconds(limit[1]) or 0) or None if limit else None,
    )
    for job_id, its in by_id.items():
        task = replace(job, id=job_id)
        if its:
            status = from_qstat(number, its) or UNREADABLE
            starts = (read_time(row.get("JAT_start_time", "")) for row in its)
            task = replace(
                task,
                status=status,
                started_at=next(filter(None, starts), None),
                queue=its[0].get("queue_name", "").partition("@")[0],
                nodes=len(status.hosts) or 1,
            )
        yield replace(task, log_paths=log_paths(job.directory, *_logs(task, details, home)))


def _logs(job: ListedJob, details: str, home: str) -> Iterator[str]:
    """A path that turns out to be a directory has the default name in it, so that is given too."""
    values = {
        "HOME": home,
        "USER": _element(details, "JB_owner"),
        "JOB_ID": job.number,
        "JOB_NAME": job.name,
        "TASK_ID": "undefined" if job.task is None else str(job.task),
        "HOSTNAME": next(iter(job.status.hosts), "$HOSTNAME"),
    }
    is_merged = _element(details, "JB_merge_stderr") == "true"
    for stream in ("out",) if is_merged else ("out", "err"):
        default = f"{job.name}.{stream[0]}{job.id}"
        given = _element(details.partition(f"<JB_std{stream}_path_list>")[2], "PN_path")
        path = re.sub(rf"\$({'|'.join(values)})", lambda found: values[found[1]], given)
        path = re.sub(r"^~(?=/|$)", lambda _: home, path)
        if path and not path.endswith("/"):
            yield path
        if path != "/dev/null":
            yield f"{path or '.'}/{default}"


def _element(text: str, tag: str) -> str:
    found = re.search(f"<{tag}>([^<]*)</{tag}>", text)
    return html.unescape(found[1]) if found else ""


def _ended_job(record: Record) -> ListedJob | None:
    number, task = record.get("jobnumber", ""), record.get("taskid", "")
    is_whole_job = record.get("pe_taskid", "NONE") == "NONE" and "jobname" in record
    if not (number.isdecimal() and is_whole_job and (status := from_qacct(record))):
        return None
    return ListedJob(
        id=f"{number}.{task}" if task.isdecimal() and int(task) else number,
        name=record["jobname"],
        status=status,
        submitted_at=read_time(record.get("qsub_time", "")),
        started_at=read_time(record.get("start_time", "")),
        ended_at=read_time(record.get("end_time", "")),
        directory=usable_path(record.get("cwd", "")),  # only Univa's and Altair's versions say
        queue=record.get("qname", ""),
    )

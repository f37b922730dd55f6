"""`qstat -f -t` of PBS Pro and Torque. Checked against output of OpenPBS 23.06 and Torque 6.1.3."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime

from clusters.schedulers.base import JobState, SchedulerUnavailable
from clusters.schedulers.listings.base import (
    IN_UTC,
    UNREADABLE,
    USER,
    ListedJob,
    Listing,
    LogWriting,
    log_paths,
    read_time,
    split_id,
    usable_path,
)
from clusters.schedulers.pbs import END_OF_LIST, Pbs
from clusters.schedulers.pbs_records import PBSRecord
from clusters.schedulers.pbspro import PbsPro
from clusters.schedulers.torque import Torque
from clusters.shell import Result, join, quote

_END = f"{END_OF_LIST}\n".encode()
_VARIABLES = re.compile(rb"\n    Variable_List = (.*)")
_PLACES = re.compile(rb"(?:^|(?<!\\),)(PBS_O_(?:WORKDIR|HOME))=((?:[^,\\]|\\.)*)")


class _PbsListing(Listing):
    log_writing = LogWriting.COPIED
    scheduler: Pbs

    def parse_jobs(self, exit_code: int, stdout: bytes, stderr: bytes) -> list[ListedJob]:
        listing = stdout.removesuffix(_END)
        records = self.scheduler.records(_with_places(listing))
        if listing == stdout or (listing.strip() and not records):
            raise SchedulerUnavailable(Result(exit_code, listing, stderr).error_text)
        records = [
            it for it in records if "[]" not in it.id
        ]  # an array's says nothing of its tasks
        statuses = self.scheduler.parse_status([it.id for it in records], 0, stdout, b"")
        jobs = []
        for record in records:
            status, task = statuses.get(record.id, UNREADABLE), split_id(record.id)[1]
            directory = usable_path(record.text("PBS_O_WORKDIR"))
            is_waiting = status.state in (JobState.QUEUED, JobState.HELD)
            end = _time(record, "obittime", "comp_time", "mtime")
            jobs.append(
                ListedJob(
                    id=record.id,
                    name=self._name(record, task),
                    status=status,
                    submitted_at=_time(record, "ctime"),
                    started_at=None if is_waiting else _time(record, "stime", "start_time"),
                    ended_at=end if status.state is JobState.ENDED else None,
                    directory=directory,
                    log_paths=log_paths(directory, *self._logs(record)),
                    queue=record.text("queue"),
                    nodes=record.number("Resource_List.nodect") or 1,
                    walltime=record.seconds("Resource_List.walltime"),
                )
            )
        return jobs

    def parse_history(self, exit_code: int, stdout: bytes, stderr: bytes) -> list[ListedJob]:
        if b"not configured to maintain job history" in stderr:
            return []
        jobs = self.parse_jobs(exit_code, stdout, stderr)
        return [job for job in jobs if job.status.state is JobState.ENDED]

    def cancel_command(self, job_ids: Sequence[str]) -> str:
        return f"printf '%s\\n' {join(job_ids)} | xargs -r qdel"

    def _name(self, record: PBSRecord, task: int | None) -> str:
        return record.text("Job_Name")

    def _logs(self, record: PBSRecord) -> Iterator[str]:
        number, task = split_id(record.id)
        joined, kept = record.text("Join_Path"), record.text("Keep_Files")
        for letter, attribute in (("o", "Output_Path"), ("e", "Error_Path")):
            if len(joined) == 2 and joined[0] != letter:
                continue
            path = record.text(attribute).split(":", 1)[-1]
            path = path.replace("^array_index^", str(task))
            path = self._expand(path, record)
            default = f"{record.text('Job_Name')}.{letter}{number}{self._task_suffix(task)}"
            if letter in kept and "d" not in kept:  # written in the home directory as the job runs
                yield f"{record.text('PBS_O_HOME')}/{default}"
            else:
                yield path + default if path.endswith("/") else path

    def _expand(self, path: str, record: PBSRecord) -> str:
        return path

    def _task_suffix(self, task: int | None) -> str:
        return "" if task is None else f".{task}"


class PbsProListing(_PbsListing):
    scheduler = PbsPro()

    def jobs_command(self) -> str:
        return _select_and_list("", "")

    def history_command(self, since: datetime) -> str:
        return _select_and_list("-x", f"-tm.ge.{since:%Y%m%d%H%M}")


class TorqueListing(_PbsListing):
    scheduler = Torque()

    def jobs_command(self) -> str:
        qstat = f'unset "${{!PBS_QSTAT_@}}"; qstat -f -t -u {USER}'
        return f"({IN_UTC}; {qstat} && echo {quote(END_OF_LIST)})"

    def history_command(self, since: datetime) -> str:
        return f"echo {quote(END_OF_LIST)}"  # users can read nothing but qstat

    def _name(self, record: PBSRecord, task: int | None) -> str:
        return record.text("Job_Name").removesuffix(self._task_suffix(task))

    def _expand(self, path: str, record: PBSRecord) -> str:
        values = {"JOBID": record.id, "JOBNAME": record.text("Job_Name")}
        return re.sub(r"\$\{?PBS_(JOBID|JOBNAME)\}?", lambda found: values[found[1]], path)

    def _task_suffix(self, task: int | None) -> str:
        return "" if task is None else f"-{task}"


def _select_and_list(history: str, condition: str) -> str:
    """`qstat -u` prints a table. -E, which old versions lack, asks for all ids in one request.

    A job may end between the two calls, which makes qstat exit with 35 or 153.
    """
    return f"""({IN_UTC}; set -f
ids=$(qselect -u {USER} {history} {condition}) || exit
set -- $(grep -a '^[0-9][^ ]*$' <<<"$ids")
[ $# = 0 ] || qstat -E -f -w -t {history} "$@"
code=$?
[ $code != 2 ] || {{ qstat -f -t {history} "$@"; code=$?; }}
case $code in 0 | 35 | 153) echo {quote(END_OF_LIST)} ;; *) exit $code ;; esac)"""


def _with_places(stdout: bytes) -> bytes:
    """Copy two of each job's variables into attributes, as the reader cuts the variables out."""

    def attributes(variables: re.Match[bytes]) -> bytes:
        places = (
            b"\n    %s = %s" % (name, re.sub(rb"\\(.)", rb"\1", value))
            for name, value in _PLACES.findall(variables[1].rstrip(b"\r"))
        )
        return b"".join(places) + variables[0]

    return _VARIABLES.sub(attributes, stdout.replace(b"\n\t", b""))


def _time(record: PBSRecord, *names: str) -> datetime | None:
    return next(filter(None, (read_time(record.text(name)) for name in names)), None)

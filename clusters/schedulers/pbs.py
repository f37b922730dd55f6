"""What PBS Pro and Torque share: the commands' names and the shape of their answers."""

import re
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace

from clusters.schedulers.base import (
    Cause,
    JobRef,
    JobRequest,
    JobState,
    JobStatus,
    MpiIntegration,
    QueueInfo,
    Scheduler,
    SchedulerUnavailable,
    Submission,
)
from clusters.schedulers.pbs_records import JOB_ID, JobIdIndex, PBSRecord, read_settings
from clusters.schedulers.verdicts import SubmitPhrases
from clusters.shell import Result, decode_output, join, quote

_PHRASES = SubmitPhrases(
    # A line with only a number, or with something like 2.5, is more likely a site filter's.
    job_id=rf"(?=.*\..*[A-Za-z])({JOB_ID})",
    unsure=r"\A(?![\s\S]*cannot connect to server)[\s\S]*"
    r"(\btime[d ]*out|end of (file|message)|premature|protocol|communicat|connection|socket"
    r"|broken pipe|system error|internal (server )?error|no server|commit)",
    deferred=r"cannot connect to server|would exceed|maximum number of jobs|too busy",
    refused=r"^\[?qsub: |^usage: qsub|^qsub rejected",
)
# Some Torque sites print ids without the server's name (display_job_server_suffix).
_BARE_ID = replace(_PHRASES, job_id=r"([0-9]{1,20}(?:\[\])?)")
# Any other exit code of qsub is the server's error number modulo 256.
_SHELL_CODES = {126, 127, *(128 + signal for signal in (1, 2, 6, 9, 11, 13, 15))}

_UNKNOWN = rf"^qstat: Unknown Job Id(?: Error)? +({JOB_ID}) *$"
_FINISHED = rf"^qstat: ({JOB_ID}) Job has finished"
_ABOUT_AN_ID = rf"(?m){_UNKNOWN}|{_FINISHED}.*|^qstat: Unauthorized Request .*?{JOB_ID} *$"
_TROUBLE = re.compile(r"qstat:|pbs_iff:|cannot|error", re.IGNORECASE)
END_OF_LIST = "qboard: end of the list"  # what a command prints after a qstat that succeeded
_SIGKILLED = 137
SIGNALLED = 256  # plus the signal, when the scheduler saw the job's shell die of one

_LIVE_STATES = {
    "Q": JobState.QUEUED,
    "T": JobState.QUEUED,
    "W": JobState.QUEUED,
    "H": JobState.HELD,
    "B": JobState.RUNNING,
    "R": JobState.RUNNING,
    "S": JobState.RUNNING,
    "U": JobState.RUNNING,
    "E": JobState.ENDING,
}
_IDS_OF_NAMES = (
    '$1 == "Job_Name" && $3 in wanted && last ~ /^Job Id: [0-9][^ ]*$/ { print substr(last, 9) } '
    "{ last = $0 }"
)

Ending = tuple[int | None, Cause | None]


class Pbs(Scheduler):
    version_command = "qstat --version 2>&1"
    dependency_directive = "depend="
    queues_command = "qstat -Q -f && qstat -B -f"
    job_id_expression = "${PBS_JOBID}"
    mpi_integration = MpiIntegration("tm|pbs", '$(grep -c . "${PBS_NODEFILE:-/dev/null}")')
    hosts_command = "awk 'NF && !seen[$1]++ { print $1 }' \"$PBS_NODEFILE\""

    ended_states: tuple[str, ...]
    run_count_attribute: str
    own_jobs_command: str  # prints the full records of at least the user's live jobs

    @abstractmethod
    def records(self, stdout: bytes) -> list[PBSRecord]: ...

    @abstractmethod
    def ending(self, record: PBSRecord) -> Ending:
        """The script's exit code and the scheduler's cause, for a job that has ended."""

    @abstractmethod
    def jobs_per_user(self, settings: PBSRecord) -> int | None:
        """The limit that a queue or the server sets."""

    def submit_command(self, request: JobRequest) -> str:
        after = f"-W depend=afterany:{quote(':'.join(request.after))} " if request.after else ""
        # With $PBS_DPREFIX set, qsub would skip the #PBS lines.
        return f"(unset PBS_DPREFIX; qsub {after}{quote(request.script)})"

    def parse_submit(self, exit_code: int, stdout: bytes, stderr: bytes) -> Submission:
        if exit_code > 0 and exit_code not in _SHELL_CODES:
            stderr, exit_code = stderr or f"exit code {exit_code}".encode(), 1
        submission = _PHRASES.classify_submission(exit_code, stdout, stderr)
        if exit_code == 0 and not re.search(rb"(?m)^[0-9]+(\[\])?\.\S*[A-Za-z]", stdout):
            return _BARE_ID.classify_submission(exit_code, stdout, stderr)
        return submission

    def parse_status(
        self, job_ids: Sequence[str], exit_code: int, stdout: bytes, stderr: bytes
    ) -> dict[str, JobStatus]:
        # One bad id sets the exit code while the others are still printed, and a server that is
        # down prints nothing. So an id's absence counts only in a list that is marked as whole.
        listing = stdout.removesuffix(f"{END_OF_LIST}\n".encode())
        records, said, is_marked = self.records(listing), decode_output(stderr), listing != stdout
        finished = (
            JobState.GONE if is_marked else JobState.ENDED
        )  # the job history then says how it ended
        remarks = [
            (found[1], JobStatus(state, raw=found[0]))
            for pattern, state in ((_UNKNOWN, JobState.GONE), (_FINISHED, finished))
            for found in re.finditer(pattern, said, re.MULTILINE)
        ]
        other, about_ids = re.subn(_ABOUT_AN_ID, "", said)
        is_whole = is_marked and (records or not listing.strip()) and not _TROUBLE.search(other)
        is_idle = not (job_ids or exit_code or stdout.strip() or said.strip())
        if not (records or about_ids or is_whole or is_idle):
            raise SchedulerUnavailable(Result(exit_code, listing, stderr).error_text)
        listed = JobIdIndex([*remarks, *((record.id, self._status(record)) for record in records)])
        mentioned = set(re.findall(r"Job Id: *([0-9]+)", decode_output(listing)))
        statuses = {}
        for job_id in job_ids:
            accounts = [status for status in listed.find(job_id) if status]
            if len({(status.state, status.exit_code, status.cause) for status in accounts}) == 1:
                statuses[job_id] = accounts[-1]
            elif is_whole and re.split(r"[.\[]", job_id)[0] not in mentioned:
                statuses[job_id] = JobStatus(JobState.GONE)
        return statuses

    def parse_history(
        self, jobs: Sequence[JobRef], exit_code: int, stdout: bytes, stderr: bytes
    ) -> dict[str, JobStatus]:
        if not jobs or b"not configured to maintain job history" in stderr:
            return {}
        statuses = self.parse_status([job.id for job in jobs], exit_code, stdout, stderr)
        return {
            job.id: status
            for job in jobs
            if (status := statuses.get(job.id))
            and (status.state, status.name) == (JobState.ENDED, job.name)
        }

    def parse_find(
        self, jobs: Sequence[JobRef], exit_code: int, stdout: bytes, stderr: bytes
    ) -> dict[str, str]:
        records = self.records(stdout)
        # A job can leave between being selected and being listed.
        complaints, left = re.subn(_ABOUT_AN_ID, "", decode_output(stderr))
        failed = exit_code != 0 and (not left or complaints.strip())
        if failed or (stdout.strip() and not (records and records[-1].is_whole)):
            raise SchedulerUnavailable(Result(exit_code, stdout, stderr).error_text)
        ids = {record.text("Job_Name"): record.id for record in reversed(records)}
        return {job.name: ids[job.name] for job in jobs if job.name in ids}

    def cancel_command(self, jobs: Sequence[JobRef]) -> str:
        return qdel_by_name(jobs, self.own_jobs_command, _IDS_OF_NAMES)

    def parse_queues(self, exit_code: int, stdout: bytes, stderr: bytes) -> list[QueueInfo]:
        queues = read_settings(stdout, "Queue")
        if not queues:
            raise SchedulerUnavailable(Result(exit_code, stdout, stderr).error_text)
        server = next(iter(read_settings(stdout, "Server")), PBSRecord("", {}, is_whole=True))
        return [
            self._queue(replace(queue, attributes=server.attributes | queue.attributes))
            for queue in queues
            if queue.text("enabled") == "True" and queue.text("from_route_only") != "True"
        ]

    def _queue(self, settings: PBSRecord) -> QueueInfo:
        return QueueInfo(
            name=settings.id,
            is_default=settings.id == settings.text("default_queue"),
            max_walltime=settings.seconds("resources_max.walltime"),
            min_nodes=settings.number("resources_min.nodect"),
            max_nodes=settings.number("resources_max.nodect"),
            max_jobs=self.jobs_per_user(settings),
        )

    def _status(self, record: PBSRecord) -> JobStatus | None:
        letter = record.text("job_state")
        exit_code, cause = None, None
        # A requeued job keeps its old exit status, so that is read only once the job has ended.
        if letter in self.ended_states:
            names = {name.lower() for name in record.attributes}
            if not (record.is_whole or "exit_status" in names):
                return None
            state = JobState.ENDED
            exit_code, cause = self.ending(record)
        elif letter in _LIVE_STATES:
            state = _LIVE_STATES[letter]
        else:
            return None
        hosts = (slot.partition("/")[0] for slot in record.text("exec_host").split("+") if slot)
        return JobStatus(
            state=state,
            exit_code=exit_code,
            cause=cause,
            name=record.text("Job_Name") or None,
            hosts=tuple(dict.fromkeys(hosts)),
            run_count=record.number(self.run_count_attribute),
            comment=_comment(record),
            raw=record.raw,
        )


def qdel_by_name(jobs: Sequence[JobRef], listing: str, ids_of_names: str) -> str:
    """Ids get recycled, so an awk program picks from the listing those with a `wanted` name."""
    if not jobs:
        return "true"
    program = quote(f"NR == FNR {{ wanted[$0]; next }} {ids_of_names}")
    names = f"<(printf '%s\\n' {join(job.name for job in jobs)})"
    return f"{listing} | awk {program} {names} - | xargs -r qdel"


def parse_exit_status(record: PBSRecord, status: int, causes: Mapping[int, Cause | None]) -> Ending:
    """What an exit status says. `causes` has the dialect's own numbers."""
    if 0 <= status < SIGNALLED:
        # The login shell that runs the script reports its death by SIGKILL as an exit code.
        return (None if status == _SIGKILLED else status), None
    if status < 0:
        return None, causes.get(status, Cause.LAUNCH_FAILURE)
    # Moab, Maui and older PBS Pro enforce the walltime with an ordinary signal.
    used, limit = (
        record.seconds(f"{kind}.walltime") for kind in ("resources_used", "Resource_List")
    )
    return None, Cause.WALLTIME if used and limit and used >= limit else causes.get(status)


def _comment(record: PBSRecord) -> str:
    """The scheduler's comment, which may date from an earlier state, after what the state says."""
    letter, holds = record.text("job_state"), record.text("Hold_Types")
    reason = ""
    if letter == "H" and "u" not in holds and "after" in record.text("depend"):
        reason = f"It waits for another job ({record.text('depend')})."
    elif letter == "H":
        reason = f"It is held by {'its user' if 'u' in holds else 'the site'}."
    elif letter == "W":
        reason = f"It waits until {record.text('Execution_Time') or 'its start time'}."
    elif letter == "Q" and record.text("comment").startswith(("Job started", "Job run")):
        reason = "It was requeued."
    elif letter in ("S", "U"):
        reason = "It is suspended."
    return " ".join(filter(None, (reason, record.text("comment"), record.text("sched_hint"))))

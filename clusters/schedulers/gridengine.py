"""Grid Engine: qsub, qstat, qacct and qdel. Checked against Son of Grid Engine 8.1.9.

It gives two exit codes of a job script a meaning: 99 requeues the job, and 100 holds it in Eqw.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import timedelta

from clusters.resources import ResourceError
from clusters.schedulers.base import (
    JobRef,
    JobRequest,
    JobState,
    JobStatus,
    MpiIntegration,
    QueueInfo,
    Scheduler,
    SchedulerUnavailable,
    Submission,
    Verdict,
)
from clusters.schedulers.checks import check_request, clock, refuse_flags
from clusters.schedulers.gridengine_records import (
    accounting_command,
    from_qacct,
    from_qstat,
    read_accounting_records,
    read_listing,
    read_seconds,
)
from clusters.schedulers.verdicts import SubmitPhrases
from clusters.shell import Result, decode_output, join, quote

_USER = '"$(id -un)"'
_DELETED = "qdel"  # a file in the job's directory, since qacct records qdel as any other SIGKILL
_CLOCK_SKEW = timedelta(days=1)

_OPTIONS = {  # each one's default, the values that it takes, and its meaning
    "smp_pe": ("smp", r"[\w.*+{}-]+", "The parallel environment for several CPUs of one node."),
    "mpi_pe": (
        "mpi",
        r"[\w.*+{}-]+",
        "The parallel environment for several nodes. Its allocation rule spreads the slots; "
        "{cpus_per_node} in the name is filled in.",
    ),
    "memory_resource": ("h_vmem", r"[\w.-]+", "The complex that asks for memory, for each slot."),
    "gpu_resource": ("gpu", r"[\w.-]+", "The complex that asks for GPUs."),
    "gpus_per": ("node", "node|slot", "What the GPU complex counts for: node or slot."),
    "allocation_flag": ("-P", "-P|-A", "How to name an allocation: -P (project) or -A (account)."),
}
_RESERVED = {
    "-N": "qboard finds the job again by its name",
    "-o -e -j": "qboard collects the job's output",
    "-wd -cwd": "each job runs in a directory of its own",
    "-t -tc": "qboard sends each job on its own; use a plan for many runs",
    "-V": "it copies the login's secrets into a record that every user can read; use env",
    "-S -b -C -@ -clear -shell -noshell": "it would change how qboard's script is read",
    "-sync -verify -help": "qboard must queue its script and learn the id",
}
_PHRASES = SubmitPhrases(
    job_id=r"([1-9][0-9]{0,11})",
    unsure=r"failed receiving|answer list|time(d |)out|got read error|connection reset|broken pipe",
    deferred=r"jobs are allowed per|connection refused|unable to contact qmaster"
    r"|can't connect to service",
    refused=r"^(Unable to run job: (?!.*(commlib|gdi|send message))|qsub: |Unable to read script)",
)


class GridEngine(Scheduler):
    name = "gridengine"
    title = "Grid Engine"
    options = {
        name: f"{meaning} Default: {default}." for name, (default, _, meaning) in _OPTIONS.items()
    }

    version_command = "(set -o pipefail; qstat -help | sed -n 1p)"
    version_pattern = r"^(OGS/GE|[SUA]?GE|OCS|GCS) \d"
    queues_command = "SGE_SINGLE_LINE=1 qconf -sq '*'"
    job_id_expression = "${JOB_ID}"
    dependency_directive = "-hold_jid"
    remote_shell = "qrsh -inherit -nostdin -V"
    mpi_integration = MpiIntegration("gridengine", "${NSLOTS-}")
    hosts_command = (
        """if [ -n "${PE_HOSTFILE-}" ]; then awk '!seen[$1]++ {print $1}' "$PE_HOSTFILE"; """
        "else hostname; fi"
    )

    def directives(self, request: JobRequest) -> list[str]:
        _check(request)
        lines = [
            f"-N {request.name}",
            # The queue's shell may be csh, and bash would be started as a login shell.
            "-S /usr/bin/env",
            f"-wd {request.directory}",
            f"-o {request.output}",
            "-j y",
            *_resource_lines(request),
            *request.resources.directives,
            *request.site_directives,
        ]
        return [f"#$ {line.strip()}" for line in lines]

    def submit_command(self, request: JobRequest) -> str:
        hold = f"-hold_jid {quote(','.join(request.after))} " if request.after else ""
        return f"qsub -terse {hold}{quote(request.script)}"

    def parse_submit(self, exit_code: int, stdout: bytes, stderr: bytes) -> Submission:
        # After a warning, qsub can say "Unable to run job" and exit 1 although the job is queued.
        told = re.findall(rb'Your job (\d+) \("qb-\w+"\) has been submitted', stdout + stderr)
        if len(told) == 1:
            return Submission(
                Verdict.ACCEPTED, told[0].decode(), decode_output(stderr[-2000:]).strip()
            )
        return _PHRASES.classify_submission(exit_code, stdout, stderr)

    def status_command(self, job_ids: Sequence[str]) -> str:
        return f"qstat -xml -u {_USER} -s prs -g t"

    def parse_status(
        self, job_ids: Sequence[str], exit_code: int, stdout: bytes, stderr: bytes
    ) -> dict[str, JobStatus]:
        listed = read_listing(exit_code, stdout, stderr)
        statuses = {}
        for job_id in job_ids:
            if job_id not in listed:
                statuses[job_id] = JobStatus(JobState.GONE)
            elif status := from_qstat(job_id, listed[job_id]):
                statuses[job_id] = status
        return statuses

    def history_command(self, jobs: Sequence[JobRef]) -> str:
        if not jobs:
            return "true"
        since = int((min(job.submitted_at for job in jobs) - _CLOCK_SKEW).timestamp())
        marks = join(f"{job.directory}/{_DELETED}" for job in jobs)
        records = accounting_command(f'"$(date -d @{since} +%Y%m%d%H%M)"', "'qb-*'")
        return f"printf '%s\\n' {marks} | xargs -d '\\n' cat 2>/dev/null; {records}"

    def parse_history(
        self, jobs: Sequence[JobRef], exit_code: int, stdout: bytes, stderr: bytes
    ) -> dict[str, JobStatus]:
        records = {  # a job has one for each start, and the last one counts
            (record.get("jobnumber"), record.get("jobname")): record
            for record in read_accounting_records(stdout)
            if record.get("pe_taskid", "NONE") == "NONE"
        }
        deleted = set(re.findall(rf"^{_DELETED} (\S+)$", decode_output(stdout), re.MULTILINE))
        return {
            job.id: status
            for job in jobs
            if (own := records.get((job.id, job.name)))
            and (status := from_qacct(own, was_deleted=job.name in deleted))
        }

    def find_command(self, jobs: Sequence[JobRef]) -> str:
        return f"qstat -xml -u {_USER} -s prsz"  # z adds the jobs that ended last

    def parse_find(
        self, jobs: Sequence[JobRef], exit_code: int, stdout: bytes, stderr: bytes
    ) -> dict[str, str]:
        listed = read_listing(exit_code, stdout, stderr)
        ids = {rows[0].get("JB_name"): job_id for job_id, rows in listed.items()}
        return {job.name: ids[job.name] for job in jobs if job.name in ids}

    def cancel_command(self, jobs: Sequence[JobRef]) -> str:
        marks = "".join(
            f"echo {_DELETED} {quote(job.name)} 2>/dev/null >{quote(job.directory)}/{_DELETED}\n"
            for job in jobs
        )
        # Ids get recycled. A name selects only among the user's own jobs.
        return f"{marks}printf '%s\\n' {join(job.name for job in jobs)} | xargs -r qdel"

    def parse_queues(self, exit_code: int, stdout: bytes, stderr: bytes) -> list[QueueInfo]:
        if exit_code != 0:
            raise SchedulerUnavailable(Result(exit_code, stdout, stderr).error_text)
        queues = re.split(r"^qname +(?=\S)", decode_output(stdout), flags=re.MULTILINE)[1:]
        return [QueueInfo(queue.split()[0], max_walltime=_max_walltime(queue)) for queue in queues]


def _check(request: JobRequest) -> None:
    check_request(request)
    reasons = {flag: why for flags, why in _RESERVED.items() for flag in flags.split()}
    if request.resources.from_script:
        del reasons["-V"]  # its user's jobs have always had it
    refuse_flags(request, reasons, getopt=False)
    if request.resources.from_script:
        return
    repeated = {"-pe": "resources.nodes, ranks_per_node and cpus_per_rank set the slots"}
    if request.resources.queue:
        repeated["-q"] = "resources.queue sets that"
    refuse_flags(replace(request, site_directives=()), repeated, getopt=False)
    for directive in request.resources.directives:
        if request.resources.walltime and re.search(r"\bh_rt=", directive):
            raise ResourceError(
                "resources.directives",
                f"The directive {directive!r} is not allowed: resources.walltime sets that.",
            )


def _option(request: JobRequest, name: str) -> str:
    default, pattern, meaning = _OPTIONS[name]
    value = request.options.get(name) or default
    if not re.fullmatch(pattern, value):
        raise ResourceError(
            "cluster", f"The cluster's option {name} cannot be {value!r}. {meaning}"
        )
    return value


def _resource_lines(request: JobRequest) -> Iterator[str]:
    resources = request.resources
    per_node = resources.cpus_per_node
    if resources.queue:
        yield f"-q {resources.queue}"
    if resources.allocation:
        yield f"{_option(request, 'allocation_flag')} {resources.allocation}"
    if resources.walltime:
        yield f"-l h_rt={clock(resources.walltime)}"
    if resources.from_script:
        return
    if (slots := resources.nodes * per_node) > 1:
        environment = _option(request, "mpi_pe" if resources.nodes > 1 else "smp_pe")
        yield f"-pe {environment.replace('{cpus_per_node}', str(per_node))} {slots}"
    if gpus := resources.gpus_per_node:
        # Rounded down, or the slots' shares would add up to more than a node has.
        share = gpus * 1000 // per_node / 1000 if _option(request, "gpus_per") == "slot" else gpus
        yield f"-l {_option(request, 'gpu_resource')}={share:g}"
    if resources.memory_mb:
        megabytes = math.ceil(resources.memory_mb / per_node)
        yield f"-l {_option(request, 'memory_resource')}={megabytes}M"
    if resources.hosts:
        yield f"-l hostname={'|'.join(resources.hosts)}"


def _max_walltime(queue: str) -> int | None:
    """The longest that any host allows: the setting can read `1:00:00,[n1=2:00:00]`."""
    setting = re.search(r"^h_rt +(.+)", queue, re.MULTILINE)
    values = setting[1].split(",") if setting else [""]
    limits = [read_seconds(value.rpartition("=")[2].strip("] ")) or math.inf for value in values]
    return None if math.inf in limits else int(max(limits))

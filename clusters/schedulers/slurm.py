"""Slurm: sbatch, squeue, sacct and scancel. Checked against 22.05."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from functools import cache

from clusters.resources import ResourceError, Resources
from clusters.schedulers import slurm_resources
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
)
from clusters.schedulers.checks import check_request, clock, refuse_flags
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
from clusters.schedulers.verdicts import SubmitPhrases
from clusters.shell import Result, decode_output, quote

_USER = '--user="$(id -un)"'
_NAMES_PER_CALL = 4000  # Linux limits one argument to 128 KiB
_CLOCK_SKEW = timedelta(days=1)

_RESERVED = {
    "-J --job-name": "qboard finds the job again by its name",
    "-o --output -e --error --open-mode": "qboard collects the job's output",
    "-D --chdir": "each job runs in a directory of its own",
    "-a --array": "qboard sends each job on its own; use a plan for many runs",
    "-W --wait --wrap --test-only -Q --quiet": "qboard must queue its script and learn the id",
}
_SET_BY_RESOURCES = {
    "nodes": "-N --nodes",
    "ranks_per_node": "-n --ntasks --ntasks-per-node",
    "cpus_per_rank": "-c --cpus-per-task",
    "walltime": "-t --time",
    "queue": "-p --partition",
    "allocation": "-A --account",
    "hosts": "-w --nodelist",
}
# These variables would override the script's directives.
_OVERRIDES = {
    "--job-name": "JOB_NAME",
    "--output": "OUTPUT ERROR ARRAY_INX WAIT",
    "--open-mode": "OPEN_MODE",
    "--partition": "PARTITION",
    "--account": "ACCOUNT",
    "--time": "TIMELIMIT",
    **dict.fromkeys(slurm_resources.MEMORY_FLAGS, "MEM_PER_NODE MEM_PER_CPU MEM_PER_GPU"),
    "--gres": "GRES",
    "--qos": "QOS",
    "--constraint": "CONSTRAINT",
}
_PHRASES = SubmitPhrases(
    job_id=r"(?:Submitted batch job )?([1-9][0-9]{0,9})"
    r"(?:(?:;| on cluster )(?P<cluster>[\w.-]+))?",
    unsure=r"timed out|zero bytes|(send|receive|shutdown|connection) failure|unexpected message"
    r"|message receive|connection reset|broken pipe|transport endpoint|insane message",
    deferred=r"(Max|Grp)SubmitJob|\(connect failure\)|temporarily un(available|able)"
    r"|submissions disabled|inactive or drain|standby mode|rate limit exceeded"
    r"|unable to create job record|MaxJobCount|nodes are busy|(connect|talking) to (the )?database",
    refused=r"^sbatch: (error|fatal|unrecognized|invalid|option)",
)


class Slurm(Scheduler):
    name = "slurm"
    title = "Slurm"
    options = slurm_resources.OPTIONS

    version_command = "sbatch --version"
    version_pattern = r"^slurm"
    job_id_expression = "${SLURM_JOB_ID}"
    hosts_command = 'scontrol show hostnames "$SLURM_JOB_NODELIST"'
    dependency_directive = r"--dep|(^|\s)-d"
    mpi_integration = MpiIntegration("slurm", "${SLURM_NTASKS-}")

    def __init__(self, cluster: str = "") -> None:
        self.cluster = cluster  # one of the site's several
        self.queues_command = on_cluster(cluster, "scontrol --oneliner show partition")

    def routed(self, directives: Sequence[str], cluster: str = "") -> Scheduler:
        names = [cluster] if cluster else named_in(directives)
        return _for_cluster(names[-1]) if names else self

    def on_host_command(self, resources: Resources, step_variables: str = "") -> str:
        size = f"--nodes=1 --ntasks=1 --ntasks-per-node=1 --cpus-per-task={resources.cpus_per_node}"
        srun = f'srun {size} --nodelist="$1" --export=ALL --quiet "${{@:2}}"'
        return f"{step_variables} {srun}".lstrip()

    def directives(self, request: JobRequest) -> list[str]:
        _check(request)
        resources = request.resources
        extra = [*resources.directives, *request.site_directives]  # the last one wins
        gpus = resources.gpus_per_node
        if any(re.search(r"--gres[= ]\S*gpu|--gpus|(^|\s)-G", line) for line in extra):
            gpus = 0  # the directive says it more exactly
        settings: dict[str, object] = {
            "job-name": request.name,
            "chdir": request.directory,
            "output": request.output,
            "open-mode": "append",  # or a requeue would empty the log
            "partition": resources.queue,
            "account": resources.allocation,
        }
        memory_flag, _, memory = slurm_resources.memory(resources, request.options).partition("=")
        layout = {
            "nodes": resources.nodes,
            "ntasks-per-node": resources.ranks_per_node,
            "cpus-per-task": resources.cpus_per_rank,
            "gres": slurm_resources.gres(gpus, request.options),
            memory_flag.removeprefix("--"): memory,
            "nodelist": ",".join(resources.hosts),
        }
        settings |= {} if resources.from_script else layout
        settings["time"] = resources.walltime and clock(resources.walltime)
        ours = [f"--{flag}={value}" for flag, value in settings.items() if value]
        slurm_resources.check_memory(request, ours)
        return [f"#SBATCH {line.strip()}" for line in (*ours, *extra)]

    def submit_command(self, request: JobRequest) -> str:
        given = set(re.findall(r"--[a-z-]+", " ".join(self.directives(request))))
        names = " ".join(names for flag, names in _OVERRIDES.items() if flag in given)
        unset = " ".join(f"SBATCH_{name}" for name in names.split())
        after = f"--dependency=afterany:{quote(':'.join(request.after))} " if request.after else ""
        sbatch = f"unset {unset}; sbatch --parsable --ignore-pbs {after}{quote(request.script)}"
        named = named_in([*request.resources.directives, *request.site_directives])
        return on_cluster(named[-1] if named else "", sbatch)

    def parse_submit(self, exit_code: int, stdout: bytes, stderr: bytes) -> Submission:
        return _PHRASES.classify_submission(exit_code, stdout, stderr)

    def status_command(self, job_ids: Sequence[str]) -> str:
        return on_cluster(self.cluster, _list_jobs())

    def parse_status(
        self, job_ids: Sequence[str], exit_code: int, stdout: bytes, stderr: bytes
    ) -> dict[str, JobStatus]:
        records = sorted(_listing(exit_code, stdout, stderr), key=lambda it: not is_revoked(it))
        listed = {record["JobID"]: record for record in records}
        statuses = {
            job_id: from_squeue(listed[job_id]) if job_id in listed else JobStatus(JobState.GONE)
            for job_id in job_ids
        }
        return {job_id: status for job_id, status in statuses.items() if status}

    def history_command(self, jobs: Sequence[JobRef]) -> str:
        if not jobs:
            return "true"
        since = int((min(job.submitted_at for job in jobs) - _CLOCK_SKEW).timestamp())
        return on_cluster(
            self.cluster,
            f"sacct {_USER} {SACCT_FLAG} --allocations --duplicates --noheader --parsable "
            f"--delimiter={quote(new_delimiter())} --format={','.join(SACCT_FIELDS)} "
            f'--starttime="$(date -d @{since} +%Y-%m-%dT%H:%M:%S)"',
        )

    def parse_history(
        self, jobs: Sequence[JobRef], exit_code: int, stdout: bytes, stderr: bytes
    ) -> dict[str, JobStatus]:
        runs = defaultdict(list)  # a requeued job has a record for each start, oldest first
        for record in (exit_code == 0 and read_records(stdout, SACCT_FIELDS)) or ():
            if not is_revoked(record):
                runs[record["JobIDRaw"], record["JobName"]].append(record)
        endings = {}
        for job in jobs:
            if records := runs.get((job.id, job.name)):
                status = from_sacct(records[-1], restarts=len(records) - 1)
                if status and status.state is JobState.ENDED:
                    endings[job.id] = status
        return endings

    def find_command(self, jobs: Sequence[JobRef]) -> str:
        return on_cluster(self.cluster, _list_jobs())

    def parse_find(
        self, jobs: Sequence[JobRef], exit_code: int, stdout: bytes, stderr: bytes
    ) -> dict[str, str]:
        ids = {record["Name"]: record["JobID"] for record in _listing(exit_code, stdout, stderr)}
        return {job.name: ids[job.name] for job in jobs if job.name in ids}

    def cancel_command(self, jobs: Sequence[JobRef]) -> str:
        # Ids get recycled and scancel checks only one name, so squeue turns the names into ids.
        names = [job.name for job in jobs]
        lookups = "".join(
            f"squeue {_USER} --all --noheader --format=%A "
            f"--name={quote(','.join(names[start : start + _NAMES_PER_CALL]))}; "
            for start in range(0, len(names), _NAMES_PER_CALL)
        )
        if not lookups:
            return "true"
        scancel = f"{{ {lookups}}} | grep -Ex '[0-9]+' | xargs -r scancel {_USER}"
        return on_cluster(self.cluster, scancel)

    def parse_queues(self, exit_code: int, stdout: bytes, stderr: bytes) -> list[QueueInfo]:
        if exit_code != 0:
            raise SchedulerUnavailable(Result(exit_code, stdout, stderr).error_text)
        lines = re.findall(r"^PartitionName=\S.*", decode_output(stdout), re.MULTILINE)
        return [_queue(dict(re.findall(r"(\w+)=(\S*)", line))) for line in lines]


_for_cluster = cache(Slurm)


def _check(request: JobRequest) -> None:
    check_request(request)
    _check_cluster(request)
    refuse_flags(request, {flag: why for flags, why in _RESERVED.items() for flag in flags.split()})
    repeated = {
        flag: f"resources.{field} sets that"
        for field, flags in _SET_BY_RESOURCES.items()
        for flag in flags.split()
        if getattr(request.resources, field) and not request.resources.from_script
    }
    refuse_flags(replace(request, site_directives=()), repeated)
    for directive in request.resources.directives:
        if re.search(r"(^|\s)-[HOsv]+[A-Za-z]", directive):  # -va1-9 would hide an array
            raise ResourceError(
                "resources.directives", f"Write each flag of {directive!r} on its own."
            )


def _check_cluster(request: JobRequest) -> None:
    of_site, own = named_in(request.site_directives), named_in(request.resources.directives)
    for field, names in (("cluster", of_site), ("resources.directives", own)):
        for name in names:
            if name == "all" or not re.fullmatch(r"[\w.-]+", name):
                raise ResourceError(
                    field, f"--clusters must name one cluster, and not {name or 'none'}."
                )
    if of_site and own and own[-1] != of_site[-1]:
        raise ResourceError(
            "resources.directives",
            f"This asks for Slurm's cluster {own[-1]}, and jobs of this queue go to {of_site[-1]}.",
        )


def _list_jobs() -> str:
    """By user, since a list of ids can be too long, and fails if its only id is unknown."""
    delimiter = new_delimiter()
    columns = ",".join(f"{field}:0{delimiter}" for field in SQUEUE_FIELDS)
    return f"squeue {_USER} --all --states=all --noheader --Format='{columns}'"


def _listing(exit_code: int, stdout: bytes, stderr: bytes) -> list[dict[str, str]]:
    records = read_records(stdout, SQUEUE_FIELDS)
    # squeue exits 0 after some errors, such as a user whom it cannot look up.
    if exit_code != 0 or records is None or (not records and b"error" in stderr.lower()):
        raise SchedulerUnavailable(Result(exit_code, stdout, stderr).error_text)
    return records


def _queue(settings: dict[str, str]) -> QueueInfo:
    def count(name: str) -> int | None:
        value = settings.get(name, "")
        return int(value) or None if re.fullmatch(r"[0-9]{1,9}", value) else None

    walltime = None
    clock = r"(?:([0-9]{1,5})-)?([0-9]{1,5}):([0-9]{1,2}):([0-9]{1,2})"
    if limit := re.fullmatch(clock, settings.get("MaxTime", "")):
        days, hours, minutes, seconds = map(int, limit.groups("0"))
        walltime = ((days * 24 + hours) * 60 + minutes) * 60 + seconds
    return QueueInfo(
        name=settings["PartitionName"],
        is_default=settings.get("Default") == "YES",
        max_walltime=walltime,
        min_nodes=count("MinNodes"),
        max_nodes=min(filter(None, (count("MaxNodes"), count("TotalNodes"))), default=None),
    )

"""Cobalt, ALCF's scheduler on Theta. Written from its source, and never run against a server.

Its commands have the names of PBS's, but neither their flags nor their output.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

from clusters.resources import ResourceError, Resources
from clusters.schedulers.base import (
    JobRef,
    JobRequest,
    JobState,
    JobStatus,
    QueueInfo,
    Scheduler,
    SchedulerUnavailable,
    Submission,
)
from clusters.schedulers.checks import check_request, refuse_flags
from clusters.schedulers.cobalt_records import (
    CobaltListing,
    Row,
    job_status,
    read_final_statuses,
    read_listing,
)
from clusters.schedulers.pbs import qdel_by_name
from clusters.schedulers.pbs_records import duration
from clusters.schedulers.verdicts import SubmitPhrases
from clusters.shell import Result, join, quote

_OWN_JOBS = 'qstat -l --header JobID:JobName -u "$(id -un)"'
_IDS_OF_NAMES = '$1 == "JobID:" { id = $2 + 0 } $1 == "JobName" && $3 in wanted { print id }'
_RESERVED = {
    "--jobname": "qboard finds the job again by its name",
    "-O --outputprefix -o --output -e --error --debuglog": "qboard collects the job's output",
    "--cwd": "each job runs in a directory of its own",
    "-I --interactive --mode": "qboard must queue its own script",
    "-n --nodecount": "resources.nodes sets that",
    "-t --time": "resources.walltime sets that",
}
_NOT_REACHED = r"connection refused|failed to connect|execute system\.|in system\."
_PHRASES = SubmitPhrases(
    job_id=r"([0-9]{1,18})(?: .*)?",  # a message from the site may follow
    unsure=rf"\A(?![\s\S]*({_NOT_REACHED}|<Fault 1001))[\s\S]*"
    r"(\btime[d ]*out|errno|<Fault|ProtocolError|BadStatusLine|\bEOF|\bssl|exception|traceback"
    r"|^''$)",
    # Where the server names other faults beside a limit, waiting would not help.
    deferred=rf"{_NOT_REACHED}|<Fault 1001: .(The limit of [^\\]* has been reached(\\n)?)+.>",
    refused=r"\S",
)
_BARE_ID = replace(_PHRASES, job_id=r"([0-9]{1,18})")


class Cobalt(Scheduler):
    name = "cobalt"
    title = "Cobalt"

    dependency_directive = "--dependencies"
    version_command = "qstat --version 2>&1"
    version_pattern = r"Cobalt"
    queues_command = "qstat -Q"
    job_id_expression = "${COBALT_JOBID}"
    # A Cray gives a batch job no node file, only node numbers such as 3824-3826,3830.
    hosts_command = (
        'if [ -s "${COBALT_NODEFILE:-}" ]; then '
        "awk 'NF && !seen[$1]++ { print $1 }' \"$COBALT_NODEFILE\"; "
        "else printf '%s\\n' \"$COBALT_PARTNAME\" | tr ',:' '\\n\\n' | awk -F- "
        "'/^[0-9]+(-[0-9]+)?$/ "
        '{ for (n = $1 + 0; n <= $NF + 0; n++) printf "nid%05d\\n", n; next } NF\'; fi'
    )

    def on_host_command(self, resources: Resources, step_variables: str = "") -> str:
        # On a Cray, only aprun reaches the compute nodes.
        return (
            'if [[ $1 =~ ^nid0*([0-9]+)$ ]]; then aprun -q -n 1 -cc none -L "${BASH_REMATCH[1]}" '
            f'"${{@:2}}"; else {self.remote_shell} "$@"; fi'
        )

    def directives(self, request: JobRequest) -> list[str]:
        """Cobalt hands out whole nodes, so ranks, CPUs, GPUs and memory are not asked for."""
        _check(request)
        resources = request.resources
        attributes, extra = _split_attributes([*resources.directives, *request.site_directives])
        if resources.hosts:
            nodes = (re.sub(r"^nid0*(?=[0-9]+$)", "", host) for host in resources.hosts)
            attributes["location"] = f"location={','.join(nodes)}"
        settings = {
            "--jobname": request.name,
            "--cwd": request.directory,  # which also gets the .cobaltlog
            "-o": request.output,
            "-e": request.output,
            "-q": resources.queue,
            "-A": resources.allocation,
            "-n": resources.nodes,
            # Whole minutes: 10:00 is ten hours, seconds are dropped, and 0 is the queue's maximum.
            "-t": str(-(-(resources.walltime or 0) // 60)),
            "--attrs": ":".join(attributes.values()),
        }
        ours = [f"{flag} {value}" for flag, value in settings.items() if value]
        return [f"#COBALT {line}" for line in (*ours, *extra)]

    def submit_command(self, request: JobRequest) -> str:
        # If one of these fails, Cobalt holds the job until the portal takes it back.
        after = f"--dependencies {quote(':'.join(request.after))} " if request.after else ""
        return f"qsub --mode script {after}{quote(request.script)}"

    def parse_submit(self, exit_code: int, stdout: bytes, stderr: bytes) -> Submission:
        # A line such as "128 nodes will be charged" is not the id if there is a bare number.
        phrases = _BARE_ID if re.search(rb"(?m)^[0-9]+$", stdout) else _PHRASES
        return phrases.classify_submission(exit_code, stdout, stderr)

    def status_command(self, job_ids: Sequence[str]) -> str:
        # No xargs: it would hide the exit code, and 100,000 of these short ids fit in one call.
        header = "JobID:JobName:Queue:State:Location"
        return f"qstat -l --header {header} {join(job_ids)}" if job_ids else "true"

    def parse_status(
        self, job_ids: Sequence[str], exit_code: int, stdout: bytes, stderr: bytes
    ) -> dict[str, JobStatus]:
        knows_none = exit_code == 1 and not stdout.strip() and not stderr.strip()
        listing = _listing(0 if knows_none else exit_code, stdout, stderr, "jobid")
        rows = {row["jobid"]: row for row in reversed(listing.rows)}
        gone = JobStatus(JobState.GONE) if listing.is_whole else None
        statuses = {key: job_status(rows[key]) if key in rows else gone for key in job_ids}
        return {job_id: status for job_id, status in statuses.items() if status}

    def history_command(self, jobs: Sequence[JobRef]) -> str:
        # The log also lists the job's environment, which is left on the cluster.
        logs = join(f"{job.directory}/{job.id}.cobaltlog" for job in jobs)
        return (
            f"for log in {logs}; do "
            'id=${log##*/}; echo "Jobid: ${id%.cobaltlog}"; '
            "grep -saE '^[^=]*(Info: |ERROR: |Error: |submitted with cwd)' \"$log\"; done; true"
        )

    def parse_history(
        self, jobs: Sequence[JobRef], exit_code: int, stdout: bytes, stderr: bytes
    ) -> dict[str, JobStatus]:
        endings = read_final_statuses(stdout)
        return {
            job.id: replace(endings[job.id], name=job.name) for job in jobs if job.id in endings
        }

    def find_command(self, jobs: Sequence[JobRef]) -> str:
        # A job that has ended is not in qstat, but qsub named its log after it.
        places = join(f"{job.directory}/{job.name}" for job in jobs)
        return f"""{_OWN_JOBS} && for place in {places}; do
    for log in "${{place%/*}}"/[0-9]*.cobaltlog; do
        id=${{log##*/}}
        [ ! -e "$log" ] || printf 'JobID: %s\\n    JobName : %s\\n\\n' "${{id%.*}}" "${{place##*/}}"
    done
done"""

    def parse_find(
        self, jobs: Sequence[JobRef], exit_code: int, stdout: bytes, stderr: bytes
    ) -> dict[str, str]:
        listing = _listing(exit_code, stdout, stderr, "jobid")
        rows = [row for row in reversed(listing.rows) if re.fullmatch("[0-9]+", row["jobid"])]
        ids = {row.get("jobname"): row["jobid"] for row in rows}
        if not listing.is_whole and any(job.name not in ids for job in jobs):
            raise SchedulerUnavailable("Part of qstat's answer cannot be read.")
        return {job.name: ids[job.name] for job in jobs if job.name in ids}

    def cancel_command(self, jobs: Sequence[JobRef]) -> str:
        return qdel_by_name(jobs, _OWN_JOBS, _IDS_OF_NAMES)

    def parse_queues(self, exit_code: int, stdout: bytes, stderr: bytes) -> list[QueueInfo]:
        rows = _listing(exit_code, stdout, stderr, "name").rows
        return [_queue(row) for row in rows if row.get("state") not in ("dead", "draining")]


def _check(request: JobRequest) -> None:
    check_request(request)
    refuse_flags(request, {flag: why for flags, why in _RESERVED.items() for flag in flags.split()})
    repeated = dict.fromkeys(("-q", "--queue"), "resources.queue sets that")
    if request.resources.allocation:
        repeated |= dict.fromkeys(("-A", "--project"), "resources.allocation sets that")
    refuse_flags(replace(request, site_directives=()), repeated)
    extra = {
        "cluster": request.site_directives,
        "resources.directives": request.resources.directives,
    }
    for field, directives in extra.items():
        for directive in directives:
            if re.search("['\"]", directive):
                raise ResourceError(
                    field,
                    f"Cobalt splits the directive {directive!r} at each space and keeps its "
                    "quotes. Write it with neither in a value.",
                )


def _split_attributes(directives: list[str]) -> tuple[dict[str, str], list[str]]:
    """The `--attrs` items by name, and what else there is. qsub refuses a second `--attrs`."""
    flag = re.compile(r"(?:^|\s)--attrs(?:=|\s+)(\S+)")
    items = [
        item for line in directives for value in flag.findall(line) for item in value.split(":")
    ]
    rest = (flag.sub("", line).strip() for line in directives)
    return {item.partition("=")[0]: item for item in items if item}, list(filter(None, rest))


def _listing(exit_code: int, stdout: bytes, stderr: bytes, key: str) -> CobaltListing:
    listing = read_listing(stdout, key)
    if exit_code != 0 or listing is None or (not listing.rows and b"error" in stderr.lower()):
        raise SchedulerUnavailable(Result(exit_code, stdout, stderr).error_text)
    return listing


def _queue(row: Row) -> QueueInfo:
    def least(*names: str) -> int | None:
        values = (row.get(name, "") for name in names)
        return min((int(v) for v in values if re.fullmatch("[0-9]{1,9}", v)), default=None)

    return QueueInfo(
        name=row["name"],
        is_default=row["name"] == "default",
        max_walltime=duration(row.get("maxtime", "")),
        max_nodes=least("maxusernodes", "totalnodes"),
        max_jobs=least("maxqueued"),
    )

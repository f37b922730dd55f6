"""PBS Professional and OpenPBS. Checked against OpenPBS 23.06."""

import re
from collections.abc import Sequence
from datetime import timedelta

from clusters.schedulers.base import Cause, JobRef, JobRequest
from clusters.schedulers.checks import check_request
from clusters.schedulers.pbs import END_OF_LIST, Ending, Pbs, parse_exit_status
from clusters.schedulers.pbs_directives import option, pbs_lines
from clusters.schedulers.pbs_records import PBSRecord, pbspro_environment_end, read_jobs
from clusters.shell import join, quote

# Without -E, qstat connects once for each id, and a few hundred ids use up the login node's
# reserved ports. With it, ids that are not live are silently left out. Versions before 18 lack it.
_RECORDS = """records() {
    [ $# != 0 ] || return 0
    qstat -E -f -w $history "$@"
    code=$?
    [ $code = 2 ] || return $code
    qstat -f $history "$@"
}"""
_QSELECT = 'qselect -u "$(id -un)"'
_ONLY_IDS = "grep -a '^[0-9][^ ]*$'"
_CLOCK_SKEW = timedelta(days=1)
_DELETED = 91  # a substate
_CAUSES = {
    -4: Cause.NODE_FAILURE,
    -11: None,  # left by a requeue
    -12: None,  # checkpointed
    -14: Cause.NODE_FAILURE,
    -19: Cause.CANCELLED,  # by a hook
    -20: Cause.NODE_FAILURE,
    -24: None,  # these two used more CPUs than they asked for
    -25: None,
    -26: Cause.MEMORY,
    -27: Cause.MEMORY,
    -28: Cause.CPU_TIME,
    -29: Cause.WALLTIME,
}


class PbsPro(Pbs):
    name = "pbspro"
    title = "PBS Pro"
    version_pattern = r"^pbs_version"
    remote_shell = "pbs_tmrsh"
    options = {
        "gpu_resource": "The resource that counts GPUs, or none to ask for none. Default: ngpus.",
        "place": "The value of -l place=, or none. Default: scatter, one chunk on each node.",
        "chunk_resources": "Added to each chunk of -l select=, such as system=polaris.",
        "allocation_flag": "The flag for what to charge: -A (account, default) or -P (project).",
    }

    ended_states = ("F", "X")
    run_count_attribute = "run_count"
    # `qstat -u` prints a table in some versions.
    own_jobs_command = f"(set -f; history=; {_RECORDS}; records $({_QSELECT} | {_ONLY_IDS}))"

    def directives(self, request: JobRequest) -> list[str]:
        check_request(request)
        resources = request.resources
        gpu = option(request, "gpu_resource", "ngpus", r"[\w-]+")
        amounts = {
            "ncpus": resources.cpus_per_node,
            "mpiprocs": resources.ranks_per_node,
            "ompthreads": resources.cpus_per_rank,  # or each rank is told to use the whole chunk
            gpu: gpu and resources.gpus_per_node,
            "mem": resources.memory_mb and f"{resources.memory_mb}mb",
        }
        chunk = ":".join(f"{name}={amount}" for name, amount in amounts.items() if amount)
        if extra := option(request, "chunk_resources", "", r"[\w-]+=[\w.-]+(:[\w-]+=[\w.-]+)*"):
            chunk += f":{extra}"
        named = "+".join(f"1:host={host}:{chunk}" for host in resources.hosts)
        place = option(request, "place", "scatter", r"[\w=:-]+")
        select = f"select={named or f'{resources.nodes}:{chunk}'}"
        allocation_flag = option(request, "allocation_flag", "-A", "-A|-P") or "-A"
        return pbs_lines(request, (select, place and f"place={place}"), allocation_flag)

    def status_command(self, job_ids: Sequence[str]) -> str:
        # No -x, which lists nothing at all where the site keeps no history. If none of the jobs is
        # live, qstat exits with 35 (finished) or 153 (unknown).
        return f"""(history=; {_RECORDS}
records {join(job_ids)}
code=$?
case $code in 0 | 35 | 153) echo {quote(END_OF_LIST)} ;; esac
exit $code)"""

    def history_command(self, jobs: Sequence[JobRef]) -> str:
        return f"(history=-x; {_RECORDS}; records {join(job.id for job in jobs)})"

    def find_command(self, jobs: Sequence[JobRef]) -> str:
        if not jobs:
            return "true"
        since = int((min(job.submitted_at for job in jobs) - _CLOCK_SKEW).timestamp())
        select = f'{_QSELECT} -tc.ge."$(date -d @{since} +%Y%m%d%H%M)"'
        return f"""(set -f; history=-x; {_RECORDS}
ids=$({select} -x 2>&1)
code=$?
case $ids in *'not configured to maintain job history'*)
    history=
    ids=$({select} 2>&1)
    code=$?
esac
[ $code = 0 ] || {{ printf '%s\\n' "$ids" >&2; exit $code; }}
records $(printf '%s\\n' "$ids" | {_ONLY_IDS}))"""

    def records(self, stdout: bytes) -> list[PBSRecord]:
        return read_jobs(stdout, pbspro_environment_end)

    def ending(self, record: PBSRecord) -> Ending:
        status, comment = record.number("Exit_status"), record.text("comment")
        if comment.startswith("Subjob "):  # rebuilt from its array, with the array's status
            return None, Cause.CANCELLED if "terminated" in comment else None
        deleted = record.number("substate") == _DELETED
        if "[]" in record.id:  # an array's own status says nothing about its elements
            return None, Cause.CANCELLED if deleted else None
        if status is None:  # also when a job that it depended on failed
            never_ran = "stime" not in record.attributes and "Exit_status" not in record.attributes
            return None, Cause.CANCELLED if deleted or never_ran else None
        exit_code, cause = parse_exit_status(record, status, _CAUSES)
        if deleted and (cause is not Cause.WALLTIME or "terminated by" in comment):
            return None, Cause.CANCELLED
        return exit_code, cause

    def jobs_per_user(self, settings: PBSRecord) -> int | None:
        limits = settings.text("max_queued") + settings.text("queued_jobs_threshold")
        return min(map(int, re.findall(r"u:PBS_GENERIC=([0-9]{1,9})", limits)), default=None)

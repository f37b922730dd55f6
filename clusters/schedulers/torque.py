"""Torque. Checked against 6.1.3 with its own pbs_sched."""

import re
from collections.abc import Sequence

from clusters.resources import ResourceError
from clusters.schedulers.base import Cause, JobRef, JobRequest
from clusters.schedulers.checks import check_request, refuse_flags
from clusters.schedulers.pbs import END_OF_LIST, SIGNALLED, Ending, Pbs, parse_exit_status
from clusters.schedulers.pbs_directives import option, pbs_lines
from clusters.schedulers.pbs_records import PBSRecord, read_jobs, torque_environment_end
from clusters.shell import join, quote

# qstat connects once for each id, while -u fetches every job that the user may see.
_MOST_BY_ID = 20
_CAUSES = {
    -4: Cause.NODE_FAILURE,
    -10: Cause.MEMORY,
    -11: Cause.WALLTIME,
    -12: Cause.CPU_TIME,
    SIGNALLED + 9: Cause.CANCELLED,
    SIGNALLED + 15: Cause.CANCELLED,
}


class Torque(Pbs):
    name = "torque"
    title = "Torque"
    version_pattern = r"^[Vv]ersion: \d"
    remote_shell = "pbsdsh -h"
    options = {
        "gpu_resource": "gpus (the default); ppn where ppn also stands for the GPUs; or none.",
        "node_properties": "Added to each node of -l nodes=, such as k40 or ib:bigmem.",
        "memory_resource": "mem (the default, for the whole job), pmem (for each core) or none.",
    }

    ended_states = ("C",)
    run_count_attribute = "start_count"
    # These variables in the user's start-up files would hide jobs.
    own_jobs_command = '(unset "${!PBS_QSTAT_@}"; qstat -f -u "$(id -un)")'

    def directives(self, request: JobRequest) -> list[str]:
        check_request(request)
        resources = request.resources
        if not resources.from_script:
            reason = "qboard asks for nodes with -l, and Torque cannot mix the two"
            refuse_flags(request, {"-L": reason})
        elif any(re.match(r"-l\s*select=", line) for line in resources.directives):
            raise ResourceError(
                "script",
                "It asks for nodes with -l select=, which is PBS Pro's way, and this cluster's "
                "Torque would ignore that. Write -l nodes=N:ppn=M.",
            )
        gpu = option(request, "gpu_resource", "gpus", "gpus|ppn")
        ppn = max(resources.cpus_per_node, resources.gpus_per_node if gpu == "ppn" else 0)
        node = f"ppn={ppn}"
        if gpu == "gpus" and resources.gpus_per_node:
            node += f":gpus={resources.gpus_per_node}"
        if properties := option(request, "node_properties", "", r"[\w.-]+(:[\w.-]+)*"):
            node += f":{properties}"
        nodes = "+".join(f"{host}:{node}" for host in resources.hosts or (resources.nodes,))
        memory = option(request, "memory_resource", "mem", "p?mem")
        per_node = resources.memory_mb or 0
        megabytes = -(-per_node // ppn) if memory == "pmem" else per_node * resources.nodes
        asked = f"{memory}={megabytes}mb" if memory and megabytes else ""
        return pbs_lines(request, (f"nodes={nodes}", asked))

    def status_command(self, job_ids: Sequence[str]) -> str:
        if len(job_ids) > _MOST_BY_ID:
            return f"{self.own_jobs_command} && echo {quote(END_OF_LIST)}"
        return f"qstat -f {join(job_ids)}" if job_ids else "true"

    def history_command(self, jobs: Sequence[JobRef]) -> str:
        # Users can read nothing but qstat, which keeps an ended job for `keep_completed` seconds.
        return self.status_command([job.id for job in jobs])

    def find_command(self, jobs: Sequence[JobRef]) -> str:
        return self.own_jobs_command

    def records(self, stdout: bytes) -> list[PBSRecord]:
        return read_jobs(stdout, torque_environment_end)

    def ending(self, record: PBSRecord) -> Ending:
        status = record.number("exit_status")
        if "[]" in record.id:  # an array has no status of its own
            return None, None
        if status is None:
            never_ran = not record.attributes.keys() & {"start_time", "exit_status"}
            return None, Cause.CANCELLED if never_ran else None
        # Deleted while it waited after a requeue, a job keeps the 0 that the requeue left.
        has_run = record.attributes.keys() & {"exec_host", "comp_time", "resources_used.walltime"}
        if status == 0 and "start_time" in record.attributes and not has_run:
            return None, Cause.CANCELLED
        return parse_exit_status(record, status, _CAUSES)

    def jobs_per_user(self, settings: PBSRecord) -> int | None:
        return settings.number("max_user_queuable")

"""No scheduler: each job is a session of its own on the machine itself.

Nothing ever queues here. Jobs beyond `Cluster.slots` wait in the portal.
"""

from collections.abc import Sequence
from importlib.resources import files

from clusters.resources import ResourceError
from clusters.schedulers.base import (
    Cause,
    JobRef,
    JobRequest,
    JobState,
    JobStatus,
    QueueInfo,
    Scheduler,
    SchedulerUnavailable,
    Submission,
    Verdict,
)
from clusters.shell import PLAIN_SHELL, decode_output, join, quote

_SUPERVISOR = files("clusters.schedulers").joinpath("direct.sh").read_text(encoding="utf-8")

# The fifth word of a supervisor's command is its job's name. Its subshells lead no session.
_NAME_OF = """\
name_of() {
  local skip stat
  { read -r stat <"/proc/$1/stat"; } 2>/dev/null && [[ -O /proc/$1 ]] || return
  read -r skip skip skip stat skip <<<"${stat##*) }"
  [[ $stat == "$1" ]] || return
  { for skip in 1 2 3 4 5; do IFS= read -rd '' name; done <"/proc/$1/cmdline"; } 2>/dev/null
  [[ $name =~ ^qb-[a-z0-9]+$ ]]
}
[[ -e /proc/self/stat ]] || { echo 'This machine has no /proc.' >&2; exit 1; }
"""


class Direct(Scheduler):
    name = "direct"
    title = "No scheduler"

    version_command = "uname -sr"
    queues_command = ":"
    job_id_expression = "$QBOARD_DIRECT_ID"
    hosts_command = "uname -n"
    remote_shell = None

    def directives(self, request: JobRequest) -> list[str]:
        resources = request.resources
        if resources.nodes > 1:
            raise ResourceError(
                "resources.nodes",
                f"This cluster is one machine, and this asks for {resources.nodes} nodes. "
                "For several processes, set ranks_per_node.",
            )
        for field in ("queue", "hosts", "directives"):
            if getattr(resources, field):
                raise ResourceError(
                    f"resources.{field}", "This cluster has no scheduler to pass it to."
                )
        return []

    def script_header(self, request: JobRequest) -> str:
        """The job has the environment of the shell that submits it."""
        return "\n".join(["#!/bin/bash", *self.directives(request)])

    def submit_command(self, request: JobRequest) -> str:
        # Under sshd, `bash -c` would read ~/.bashrc once more.
        words = ["bash", "--norc", "-c", f"{PLAIN_SHELL}\n{_SUPERVISOR}", request.name]
        words.append(str(request.resources.walltime or 0))
        return f'id=$(setsid {join(words)} </dev/null &); [[ $id ]] && echo "$id"'

    def parse_submit(self, exit_code: int, stdout: bytes, stderr: bytes) -> Submission:
        if exit_code == 0 and stdout.strip().isdigit():
            return Submission(Verdict.ACCEPTED, stdout.strip().decode())
        said = decode_output(stderr).strip()
        return Submission(Verdict.REFUSED if exit_code and said else Verdict.UNKNOWN, message=said)

    def status_command(self, job_ids: Sequence[str]) -> str:
        report = 'if name_of "$id"; then echo "$id $name"; fi'
        return f"{_NAME_OF}for id in {join(job_ids)}; do {report}; done"

    def parse_status(
        self, job_ids: Sequence[str], exit_code: int, stdout: bytes, stderr: bytes
    ) -> dict[str, JobStatus]:
        names = _processes(exit_code, stdout, stderr)
        return {
            job_id: JobStatus(JobState.RUNNING, name=names[job_id], raw=f"{job_id} {names[job_id]}")
            if job_id in names
            else JobStatus(JobState.GONE)
            for job_id in job_ids
        }

    def history_command(self, jobs: Sequence[JobRef]) -> str:
        return "\n".join(
            f'echo {quote(job.id)} "$(head -c 100 {quote(job.directory)}/ending 2>/dev/null)"'
            for job in jobs
        )

    def parse_history(
        self, jobs: Sequence[JobRef], exit_code: int, stdout: bytes, stderr: bytes
    ) -> dict[str, JobStatus]:
        names = {job.id: job.name for job in jobs}
        endings = {}
        for line in decode_output(stdout).splitlines():
            match line.split():
                case [job_id, code] if job_id in names and code.isdecimal() and len(code) < 4:
                    ending = JobStatus(JobState.ENDED, int(code), name=names[job_id], raw=line)
                case [job_id, _, "walltime" | "cancelled" as cause] if job_id in names:
                    ending = JobStatus(JobState.ENDED, None, Cause(cause), names[job_id], raw=line)
                case _:
                    continue
            endings[job_id] = ending
        return endings

    def find_command(self, jobs: Sequence[JobRef]) -> str:
        report = 'if name_of "${id#/proc/}"; then echo "${id#/proc/} $name"; fi'
        return f"{_NAME_OF}for id in /proc/[0-9]*; do {report}; done"

    def parse_find(
        self, jobs: Sequence[JobRef], exit_code: int, stdout: bytes, stderr: bytes
    ) -> dict[str, str]:
        wanted = {job.name for job in jobs}
        running = _processes(exit_code, stdout, stderr)
        return {name: job_id for job_id, name in running.items() if name in wanted}

    def cancel_command(self, jobs: Sequence[JobRef]) -> str:
        return _NAME_OF + "\n".join(
            f"name_of {quote(job.id)} && [[ $name == {quote(job.name)} ]] && kill {quote(job.id)}"
            for job in jobs
        )

    def parse_queues(self, exit_code: int, stdout: bytes, stderr: bytes) -> list[QueueInfo]:
        return []


def _processes(exit_code: int, stdout: bytes, stderr: bytes) -> dict[str, str]:
    if exit_code:
        raise SchedulerUnavailable(decode_output(stderr).strip() or f"exit code {exit_code}")
    rows = (line.split() for line in decode_output(stdout).splitlines())
    return {row[0]: row[1] for row in rows if len(row) == 2}

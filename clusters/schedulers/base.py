"""What a scheduler adapter provides: it builds commands and parses their answers, with no I/O.

Commands are bash text, run in a login shell as the account's user. Each query is one call to
the scheduler however many jobs it covers.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

from clusters.resources import Resources
from clusters.shell import READ_PROFILE


class SchedulerUnavailable(Exception):
    """The scheduler gave no usable answer, so nothing is known about any job."""


class JobState(StrEnum):
    QUEUED = "queued"
    HELD = "held"
    RUNNING = "running"
    ENDING = "ending"
    ENDED = "ended"
    GONE = "gone"  # the scheduler no longer knows the id


class Cause(StrEnum):
    """Why the scheduler ended a job. A script that exits by itself has no cause."""

    WALLTIME = "walltime"
    MEMORY = "memory"
    CPU_TIME = "cpu_time"
    CANCELLED = "cancelled"
    PREEMPTED = "preempted"
    NODE_FAILURE = "node_failure"
    LAUNCH_FAILURE = "launch_failure"


@dataclass(frozen=True)
class JobStatus:
    state: JobState
    exit_code: int | None = None  # the script's own, once ended
    cause: Cause | None = None
    name: str | None = None
    hosts: tuple[str, ...] = ()
    run_count: int | None = None
    comment: str = ""  # why it waits or how it ended, for people to read
    raw: str = ""  # this job's part of the answer, without its environment


class Verdict(StrEnum):
    ACCEPTED = "accepted"
    REFUSED = "refused"  # no job exists, and asking again would not help
    DEFERRED = "deferred"  # no job exists; ask again later
    UNKNOWN = "unknown"  # a job may exist


@dataclass(frozen=True)
class Submission:
    verdict: Verdict
    job_id: str = ""
    message: str = ""  # the scheduler's own words
    cluster: str = ""  # which of its several has taken the job, if it says


@dataclass(frozen=True)
class JobRequest:
    name: str  # `qb-` and lower-case letters and digits; unique, so it also finds the job again
    directory: str  # absolute, exists, and holds only letters, digits and `._+@/-`
    resources: Resources
    site_directives: tuple[str, ...] = ()  # mandatory ones, without the prefix
    options: Mapping[str, str] = field(default_factory=dict)  # see `Scheduler.options`
    after: tuple[str, ...] = ()  # ids of jobs that must have ended, in any way, before it starts

    @property
    def script(self) -> str:
        """The executable job script."""
        return f"{self.directory}/job.sh"

    @property
    def output(self) -> str:
        """Where the scheduler is told to put the script's stdout and stderr."""
        return f"{self.directory}/scheduler.log"


@dataclass(frozen=True)
class JobRef:
    """A job that was sent. The id is empty while the outcome of its submission is unknown."""

    id: str
    name: str
    directory: str
    submitted_at: datetime


@dataclass(frozen=True)
class QueueInfo:
    name: str
    is_default: bool = False
    max_walltime: int | None = None  # seconds
    min_nodes: int | None = None
    max_nodes: int | None = None
    max_jobs: int | None = None  # for each user


@dataclass(frozen=True)
class MpiIntegration:
    """How MPI gets a job's hosts from the scheduler."""

    component: str  # a regular expression for the name of Open MPI's `ras` component
    slots: str  # inside a job, expands to its number of slots


class Scheduler(ABC):
    name: str
    title: str
    options: Mapping[str, str] = {}  # the site settings that it reads, with their meanings

    version_command: str
    version_pattern = ""  # a regular expression by which its version tells it from the others
    queues_command: str
    job_id_expression: str  # inside a job, expands to the id that `parse_submit` gave
    hosts_command: str  # inside a job, prints each of its hosts once, one on a line
    # Inside a job, starts a program on another of its hosts. The host and the program follow it.
    # None if a job has only one host.
    remote_shell: str | None = "ssh -n -o BatchMode=yes"
    mpi_integration: MpiIntegration | None = None  # without one, mpirun is given the hosts
    # A regular expression for a directive that names jobs to wait for. A scheduler that has one
    # honours `JobRequest.after`.
    dependency_directive = ""

    def on_host_command(self, resources: Resources, step_variables: str = "") -> str:
        """The body of a bash function that takes a host, then a program and its arguments.

        `step_variables` are assignments that limit a job step to its share of the node.
        """
        return f'{self.remote_shell} "$@"' if self.remote_shell else '"${@:2}"'

    def routed(self, directives: Sequence[str], cluster: str = "") -> "Scheduler":
        """The adapter for jobs with these directives, which may name another of its clusters.

        `cluster` is their `Submission`'s. It wins, as a site's wrapper may send a job elsewhere.
        """
        return self

    def script_header(self, request: JobRequest) -> str:
        """The start of a job script: its directives, and the reading of the user's profile."""
        login = 'shopt -q login_shell || exec "$BASH" --noprofile -l "$0"'
        began = "qboard_began=${EPOCHREALTIME:-$(date +%s.%N)}"
        return "\n".join(["#!/bin/bash", *self.directives(request), "", login, began, READ_PROFILE])

    @abstractmethod
    def directives(self, request: JobRequest) -> list[str]:
        """The lines that directly follow `#!/bin/bash`. Raises `ResourceError`."""

    @abstractmethod
    def submit_command(self, request: JobRequest) -> str:
        """Run in the job's directory, with no standard input."""

    @abstractmethod
    def parse_submit(self, exit_code: int, stdout: bytes, stderr: bytes) -> Submission: ...

    @abstractmethod
    def status_command(self, job_ids: Sequence[str]) -> str: ...

    @abstractmethod
    def parse_status(
        self, job_ids: Sequence[str], exit_code: int, stdout: bytes, stderr: bytes
    ) -> dict[str, JobStatus]:
        """An id whose record cannot be read is left out. Raises `SchedulerUnavailable`."""

    @abstractmethod
    def history_command(self, jobs: Sequence[JobRef]) -> str:
        """Ask the scheduler's accounting how jobs that it no longer lists ended."""

    @abstractmethod
    def parse_history(
        self, jobs: Sequence[JobRef], exit_code: int, stdout: bytes, stderr: bytes
    ) -> dict[str, JobStatus]:
        """The final statuses, by id. Empty if the site keeps no accounting records."""

    @abstractmethod
    def find_command(self, jobs: Sequence[JobRef]) -> str:
        """Look for jobs by name."""

    @abstractmethod
    def parse_find(
        self, jobs: Sequence[JobRef], exit_code: int, stdout: bytes, stderr: bytes
    ) -> dict[str, str]:
        """The ids that were found, by name. Raises `SchedulerUnavailable`."""

    @abstractmethod
    def cancel_command(self, jobs: Sequence[JobRef]) -> str:
        """Its exit code means nothing: the next status tells whether it worked."""

    @abstractmethod
    def parse_queues(self, exit_code: int, stdout: bytes, stderr: bytes) -> list[QueueInfo]:
        """Raises `SchedulerUnavailable`."""

"""A scheduler on a transport, driven as the engine drives it."""

import secrets
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from clusters import schedulers, shell
from clusters.resources import Resources
from clusters.schedulers import JobRef, JobRequest, JobState, Verdict
from clusters.shell import quote
from clusters.transports.ssh import Credentials, Hop, SshTransport
from tests.services import wait_for
from tests.services.sshd import make_key

OVER = (JobState.ENDED, JobState.GONE)


@dataclass
class Site:
    scheduler: str
    transport: object
    workdir: str
    queue: str = ""
    allocation: str = ""
    directives: tuple = ()
    options: dict = field(default_factory=dict)
    environment: dict = field(default_factory=dict)
    nodes: int = 1  # the most that a test may ask for
    server: object = None  # has stop() and start(), if the tests own it
    pause: float = 0.3  # between polls
    patience: float = 120
    sent: list = field(default_factory=list)

    @property
    def adapter(self):
        return schedulers.get(self.scheduler)

    def run(self, script, **arguments):
        exports = "".join(
            f"export {name}={quote(str(v))}\n" for name, v in self.environment.items()
        )
        return shell.run(self.transport, exports + script, login=True, timeout=180, **arguments)

    def ask(self, command):
        result = self.run(command)
        return result.exit_code, result.stdout, result.stderr

    def prepare(self, body, **resources):
        """Write a job's script. Gives its request."""
        name = f"qb-{secrets.token_hex(5)}"
        usual = Resources(queue=self.queue, allocation=self.allocation, walltime=300)
        request = JobRequest(
            name,
            f"{self.workdir}/{name}",
            replace(usual, **resources),
            self.directives,
            self.options,
        )
        lines = ["#!/bin/bash -l", *self.adapter.directives(request), f"cd {request.directory}"]
        written = self.run(
            f"mkdir -p {request.directory} && cat >{request.script} && chmod +x {request.script}",
            stdin=["\n".join([*lines, body, ""]).encode()],
        )
        assert written.exit_code == 0, written.error_text
        return request

    def send(self, request):
        """Gives the submission, and the job as it is known afterwards."""
        now = datetime.now(UTC)
        command = (
            f"cd {request.directory} && {{ {self.adapter.submit_command(request)}\n}} </dev/null"
        )
        submission = self.adapter.parse_submit(*self.ask(command))
        self.sent.append(JobRef(submission.job_id, request.name, request.directory, now))
        return submission, self.sent[-1]

    def submit(self, body, **resources):
        submission, job = self.send(self.prepare(body, **resources))
        assert submission.verdict is Verdict.ACCEPTED, submission
        return job

    def statuses(self, job_ids):
        return self.adapter.parse_status(job_ids, *self.ask(self.adapter.status_command(job_ids)))

    def status(self, job):
        return self.statuses([job.id])[job.id]

    def history(self, jobs):
        return self.adapter.parse_history(jobs, *self.ask(self.adapter.history_command(jobs)))

    def find(self, jobs):
        return self.adapter.parse_find(jobs, *self.ask(self.adapter.find_command(jobs)))

    def cancel(self, jobs):
        self.run(self.adapter.cancel_command(jobs))

    def queues(self):
        return self.adapter.parse_queues(*self.ask(self.adapter.queues_command))

    def wait(self, condition, what):
        return wait_for(condition, what, self.patience, self.pause)

    def reach(self, job, *states):
        """The job's status, once it is in one of `states`."""

        def reached():
            status = self.status(job)
            assert status.state in states or status.state not in OVER, (status, self.log(job))
            return status if status.state in states else None

        return self.wait(reached, lambda: f"{states}; the job is {self.status(job)}")

    def ending(self, job):
        """How the job ended, from the queue or else from the accounts."""
        status = self.reach(job, *OVER)
        if status.state is JobState.ENDED:
            return status
        return self.wait(lambda: self.history([job]).get(job.id), "the job's accounting record")

    def read(self, job, name):
        """A file of the job's, once it holds something."""
        command = f"cat {job.directory}/{name}"
        return self.wait(lambda: self.run(command).stdout.decode(), f"the job to write {name}")

    def log(self, job):
        return self.run(f"cat {job.directory}/scheduler.log").stdout.decode(errors="replace")

    def close(self):
        """Leave no job behind, whatever became of the test."""
        if jobs := [job for job in self.sent if job.id]:
            self.cancel(jobs)
        self.transport.close()


def connect(host, port, user, key_file, host_keys):
    target = Hop(host, port, user, tuple(host_keys))
    return SshTransport.connect(target, Credentials(key_file.read_text()))


def over_ssh(service, directory):
    """The site of the `slurm` or `gridengine` fixture."""
    cluster = service.cluster
    key = directory / "key"
    cluster.authorize(make_key(key))
    transport = connect("127.0.0.1", cluster.port, cluster.user, key, cluster.host_keys)
    return Site(
        service.scheduler,
        transport,
        str(cluster.workdir),
        queue=service.queue,
        options=service.options,
        nodes=len(cluster.nodes),
        server=service,
    )

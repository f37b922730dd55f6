"""The last step: submit a job that writes one file, follow it, and leave nothing behind."""

import secrets
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from clusters import schedulers, shell
from clusters.connections import scheduler_calls
from clusters.errors import ClusterError, CommandInterrupted
from clusters.models import Account, Queue
from clusters.models.site import lines
from clusters.resources import ResourceError, Resources
from clusters.schedulers import JobRef, JobRequest, JobState, SchedulerUnavailable, Verdict
from clusters.selftest import probes
from clusters.selftest.steps import Progress, SentJob, Step, StepResult, StepStatus
from clusters.shell import quote

WALLTIME = timedelta(minutes=5)
PATIENCE = 600  # seconds in the queue
FIRST_LOOK = 2

_CHECK_SETTINGS = (
    "Check Account to charge under Settings. If that is right, send this message to the portal's "
    "administrator, who describes the queues and directives."
)


def advance(account: Account, progress: Progress) -> float | None:
    """Take the next step. Gives the seconds until another, or None once the test is over."""
    try:
        finding = _poll(account, progress.job) if progress.job else _submit(account, progress)
    except ResourceError as error:
        finding = StepResult(StepStatus.FAILED, str(error), _CHECK_SETTINGS)
    except SchedulerUnavailable as error:
        remedy = "The scheduler may be down or overloaded. Run the test again later."
        finding = StepResult(StepStatus.FAILED, f"The scheduler gave no answer: {error}", remedy)
    except ClusterError as error:
        finding = StepResult(StepStatus.FAILED, str(error), "Run the test again.")
    progress.findings[Step.JOB] = finding
    if finding.outcome is StepStatus.RUNNING and progress.job:  # each pause doubles the wait
        waited = time.time() - progress.job.sent_at
        return min(max(FIRST_LOOK, waited), account.cluster.poll_interval)
    if progress.job:
        with suppress(ClusterError):  # the job ends by itself, and a later test deletes its files
            _clean_up(account, progress.job)
    return None


def _queue(account: Account) -> Queue:
    return min(
        account.cluster.queues.all(),
        key=lambda queue: (queue.min_nodes or 1, not queue.is_default),
        default=Queue(),
    )


def _adapter(account: Account, cluster: str = "") -> schedulers.Scheduler:
    directives = (*lines(account.cluster.directives), *lines(_queue(account).directives))
    return schedulers.get(account.cluster.scheduler).routed(directives, cluster)


def _submit(account: Account, progress: Progress) -> StepResult:
    cluster = account.cluster
    queue = _queue(account)
    if obstacle := _reason_not_to_submit(account, queue):
        return obstacle
    adapter = _adapter(account)
    name = f"qb-{secrets.token_hex(6)}"
    request = JobRequest(
        name,
        f"{_prepare(account)}/self-test-{name}",
        Resources(queue=queue.name, allocation=account.allocation, walltime=_walltime(queue)),
        (*lines(cluster.directives), *lines(queue.directives)),
        cluster.options,
    )
    directory = quote(request.directory)
    body = f"cd {directory} && uname -n >host.part && mv host.part host"
    script = f"{adapter.script_header(request)}\n{shell.PLAIN_SHELL}\n{body}"
    job = progress.job = SentJob(name, request.directory, time.time())
    written = probes.run(
        account,
        f"mkdir {directory} && printf '%s\\n' {quote(script)} >{quote(request.script)} && "
        f"chmod +x {quote(request.script)}",
    )
    if written.exit_code:
        raise ClusterError(f"The job's script could not be written: {written.error_text}")
    command = f"cd {directory} && {{ {adapter.submit_command(request)}\n}} </dev/null"
    with suppress(CommandInterrupted):
        submission = adapter.parse_submit(*scheduler_calls.scheduler_output(account, command))
        if submission.verdict is Verdict.REFUSED:
            detail = f"The scheduler refused the job: {submission.message}"
            return StepResult(StepStatus.FAILED, detail, _CHECK_SETTINGS)
        if submission.verdict is Verdict.DEFERRED:
            detail = f"The scheduler takes no job just now: {submission.message}"
            return StepResult(StepStatus.WARNING, detail, "Run the test again later.")
        job.id, job.cluster = submission.job_id, submission.cluster
    return StepResult(StepStatus.RUNNING, f"Submitted job {job.id or name}.")


def _reason_not_to_submit(account: Account, queue: Queue) -> StepResult | None:
    cluster = account.cluster
    if cluster.unfilled:
        return StepResult(StepStatus.FAILED, cluster.unfilled, "Send them this message.")
    if cluster.needs_allocation and not account.allocation:
        detail = f"{cluster} charges each job to an account (-A), and you have named none."
        return StepResult(StepStatus.FAILED, detail, "Fill in Account to charge under Settings.")
    if cluster.paused:
        detail = f"No job was sent, as the administrator has paused {cluster}."
        return StepResult(StepStatus.WARNING, detail, "Run the test again later.")
    if (queue.min_nodes or 1) > 1:
        detail = f"No job was sent, as the smallest one here would cost {queue.min_nodes} nodes."
        return StepResult(StepStatus.WARNING, detail, "Ask the administrator to add a debug queue.")
    return None


def _walltime(queue: Queue) -> int:
    walltime = max(min(WALLTIME, queue.max_walltime or WALLTIME), queue.min_walltime or timedelta())
    return int(walltime.total_seconds())


def _prepare(account: Account) -> str:
    """The absolute work directory, after deleting what interrupted tests left there."""
    sweep = "find . -maxdepth 1 -name 'self-test-qb-*' -mtime +0 -exec rm -rf {} +"
    result = probes.run(account, f"{probes.enter_workdir(account)} && {{ {sweep}; pwd; }}")
    path = shell.decode_output(result.stdout).removesuffix("\n")
    if not probes.is_plain(path):
        raise ClusterError(f"The work directory cannot be used: {result.error_text}")
    return path


def _poll(account: Account, job: SentJob) -> StepResult:
    adapter = _adapter(account, job.cluster)
    if not job.id:
        refs = [_ref(job)]
        found = adapter.parse_find(
            refs, *scheduler_calls.scheduler_output(account, adapter.find_command(refs))
        )
        job.id = found.get(job.name, "")
        job.left_at = None if job.id else job.left_at or time.time()
    elif not job.left_at:
        answer = scheduler_calls.scheduler_output(account, adapter.status_command([job.id]))
        status = adapter.parse_status([job.id], *answer).get(job.id)
        if status is None:
            raise SchedulerUnavailable(f"its record of job {job.id} cannot be read.")
        is_another = status.name not in (None, job.name)
        if not is_another and status.state not in (JobState.ENDED, JobState.GONE):
            return _waiting(job, f"Job {job.id} is {status.state}. {status.comment}".strip())
        job.left_at = time.time()
    return _result(account, job) if job.left_at else _waiting(job, f"Submitted job {job.id}.")


def _waiting(job: SentJob, detail: str) -> StepResult:
    if time.time() - job.sent_at < PATIENCE:
        return StepResult(StepStatus.RUNNING, detail)
    return StepResult(
        StepStatus.WARNING,
        f"{detail} It was cancelled after {PATIENCE // 60} minutes.",
        "The scheduler takes your jobs. Run the test again when the queue is shorter.",
    )


def _result(account: Account, job: SentJob) -> StepResult:
    directory, label = quote(job.directory), job.id or job.name
    read = probes.run(
        account,
        f"cd {directory} && ls >/dev/null && head -c 200 host 2>/dev/null || "  # ls refreshes NFS
        f"{{ tail -c 1000 {directory}/scheduler.log 2>/dev/null; exit 1; }}",
    )
    text = shell.decode_output(read.stdout).strip()
    if read.exit_code == 0:
        return StepResult(StepStatus.PASSED, f"Job {label} ran on {text}.")
    if time.time() - (job.left_at or 0) < account.cluster.grace_period:
        return StepResult(
            StepStatus.RUNNING, f"Job {label} is not in the queue. Waiting for its file."
        )
    return StepResult(
        StepStatus.FAILED,
        f"Job {label} left the queue, and wrote nothing in the work directory.\n{text}".strip(),
        "Set a work directory that the compute nodes share with the login node, and check that "
        "your start-up files work there.",
    )


def _clean_up(account: Account, job: SentJob) -> None:
    if job.id and not job.left_at:
        adapter = _adapter(account, job.cluster)
        scheduler_calls.ask_scheduler(account, adapter.cancel_command([_ref(job)]))
    probes.run(account, f"rm -rf {quote(job.directory)}")


def _ref(job: SentJob) -> JobRef:
    return JobRef(job.id, job.name, job.directory, datetime.fromtimestamp(job.sent_at, UTC))

"""Send jobs to the scheduler.

The submit command saves the scheduler's answer as a receipt in the job's directory. Running the
command again only reads that receipt, so a broken connection cannot submit a job twice.
"""

import base64
from dataclasses import replace
from datetime import timedelta

from django.db.models import Q
from django.utils import timezone

from clusters.connections import pool, workers
from clusters.models import Usage
from clusters.schedulers.base import Submission, Verdict
from clusters.shell import decode_output, join, quote
from experiments import masking, remote
from experiments.engine import held_jobs, job_updates, script_upgrade
from experiments.engine.lease import Cycle
from experiments.engine.steps.dispatch import BATCH
from experiments.jobscript import rendering
from experiments.jobscript.site import Site
from experiments.models import Event, EventKind, Job
from experiments.models.states import ExperimentState, JobPhase, Reason, RunState
from experiments.services import transitions

TIMEOUT = 300
MAX_RETRY_PAUSE = 10  # poll intervals
LOST_ANSWER = Submission(Verdict.UNKNOWN, message="Its answer was lost.")


def submit(cycle: Cycle) -> None:
    now = timezone.now()
    unsent = cycle.jobs().filter(phase=JobPhase.UNSENT).defer(None).exclude(retry_at__gt=now)
    # For a job that is being cancelled, only read the receipt, once its cancel marker is written.
    wanted = Q(is_marked=True)
    if not cycle.cluster.paused:
        may_be_sent = Q(sent_at__isnull=False) | ~Q(experiment__state=ExperimentState.PAUSED)
        wanted |= Q(cancel_wanted=False) & may_be_sent
    jobs = list(unsent.filter(wanted)[:BATCH])
    if not jobs:
        return
    commands = [*script_upgrade.commands(jobs), *map(_command, jobs)]
    script = "\n".join([remote.source("control.sh"), *commands])
    pool.connect(cycle.account)  # first, so that without a connection nothing counts as sent
    first_sent = [job.pk for job in jobs if job.sent_at is None]
    with cycle.write():
        Job.objects.filter(pk__in=first_sent).update(sent_at=now)
    result = cycle.run(script, login=True, timeout=TIMEOUT, cap=2**20)
    receipts = {
        words[0]: words[1:]
        for line in decode_output(result.stdout).splitlines()
        if (words := line.split(" "))
    }
    with cycle.write():
        Job.objects.filter(pk__in=first_sent).exclude(token__in=receipts).update(sent_at=None)
        for token in (job.token for job in jobs if job.token in receipts):
            _apply_receipt(cycle, token, receipts[token])
        if cycle.experiments().filter(parent__jobs__in=jobs, awaits_parent=True).exists():
            workers.wake(cycle.account.pk)  # a step's jobs can now be queued behind these
        Usage.add(cycle.cluster, scheduler_calls=sum("answered" in r for r in receipts.values()))
    if jobs[0].token in receipts and jobs[-1].token not in receipts:  # it stopped at a refusal
        cycle.schedule_next(1)


def _command(job: Job) -> str:
    experiment = job.experiment
    request = rendering.request(Site.from_json(experiment.site), experiment.directory, job.token)
    request = replace(request, after=held_jobs.scheduler_ids(job))
    command = "" if job.cancel_wanted else job.scheduler.submit_command(request)
    line = f"submit {join([job.token, job.directory, str(job.tries), job.script, command])} || exit"
    return f"open_spool {quote(job.directory)}\n{line}" if experiment.spec.pack else line


def _apply_receipt(cycle: Cycle, token: str, receipt: list[str]) -> None:
    row = cycle.jobs().filter(token=token)  # read afresh, as an earlier receipt may have changed it
    if job := row.first():
        with cycle.isolate_errors(job) as work:
            _read_receipt(cycle, job, receipt)
        if work.failed:
            _apply_answer(cycle, row.get(), LOST_ANSWER)


def _read_receipt(cycle: Cycle, job: Job, receipt: list[str]) -> None:
    match receipt:
        case ["started", scheduler_id]:
            job_updates.accept(job, scheduler_id, "An earlier try has started.")
        case ["withdrawn"]:
            message = "It is not sent again." if job.unanswered else "It was never sent."
            job_updates.abandon(job, RunState.CANCELLED, Reason.CANCELLED, message)
        case ["unwritable", why]:
            message = f"Cannot write in the work directory. {decode_output(base64.b64decode(why))}"
            _defer(cycle, job, Reason.WORKDIR, message)
        case ["answered", code, stdout, stderr]:
            streams = base64.b64decode(stdout), base64.b64decode(stderr)
            _apply_answer(cycle, job, job.scheduler.parse_submit(int(code), *streams))
        case _:
            _apply_answer(cycle, job, LOST_ANSWER)


def _apply_answer(cycle: Cycle, job: Job, answer: Submission) -> None:
    comment = masking.message(answer.message, job.experiment).replace("\0", "")[:2000]
    if answer.verdict == Verdict.ACCEPTED:
        _record_cluster(job, answer.cluster)
        job_updates.accept(job, answer.job_id, comment)
    elif answer.verdict == Verdict.DEFERRED:
        _defer(cycle, job, Reason.LIMIT, comment)
    elif answer.verdict == Verdict.REFUSED and job.awaits:  # perhaps only for its dependency
        message = f"The scheduler would not hold its job, so it waits in qboard: {comment}"
        job_updates.abandon(job, RunState.WAITING, Reason.PARENT, message)
    elif answer.verdict == Verdict.REFUSED:
        message = f"The scheduler refused the job: {comment}"
        Job.objects.filter(pk=job.pk).update(answer=comment)
        job_updates.abandon(job, RunState.FAILED, Reason.REFUSED, message)
        _fail_unsent_jobs(cycle, job, message)
    else:
        # It is looked for where the experiment's last job went.
        earlier = job.experiment.jobs.filter(former_scheduler="").exclude(scheduler_id="")
        _record_cluster(job, earlier.values_list("scheduler_cluster", flat=True).last() or "")
        # The grace period starts now, so that a command that hung has not used it up.
        job.move(JobPhase.UNKNOWN, comment=comment, retry_at=None, sent_at=timezone.now())
        Event.record(job, EventKind.UNKNOWN, comment)
        message = f"The scheduler may or may not have taken the job, so it is looked for. {comment}"
        job_updates.move_unstarted_runs(job, RunState.WAITING, Reason.SUBMITTING, message)


def _record_cluster(job: Job, name: str) -> None:
    if name != job.scheduler_cluster:
        job.scheduler_cluster = name[:200]
        job.save(update_fields=["scheduler_cluster"])


def _defer(cycle: Cycle, job: Job, reason: Reason, comment: str) -> None:
    """Try again later. The rest of the account's jobs for this queue wait behind it."""
    if comment != job.comment:
        Event.record(job, EventKind.DEFERRED, comment)
    pause = cycle.cluster.poll_interval * min(job.tries, MAX_RETRY_PAUSE)
    job.retry_at, job.comment = timezone.now() + timedelta(seconds=pause), comment
    job.tries, job.sent_at = job.tries + 1, None
    job.save(update_fields=["retry_at", "comment", "tries", "sent_at"])
    job_updates.move_unstarted_runs(job, RunState.WAITING, reason, comment)
    queue = job.experiment.site["resources"]["queue"]
    same_queue = cycle.jobs().filter(
        phase=JobPhase.UNSENT, experiment__site__resources__queue=queue
    )
    same_queue.exclude(retry_at__gt=job.retry_at).update(retry_at=job.retry_at, comment=comment)


def _fail_unsent_jobs(cycle: Cycle, job: Job, message: str) -> None:
    """All jobs of an experiment ask for the same resources, so the rest would be refused too."""
    transitions.halt(job.experiment, Reason.REFUSED, message, RunState.FAILED)
    for other in cycle.jobs().filter(experiment=job.experiment, phase=JobPhase.UNSENT):
        job_updates.abandon(
            other, RunState.FAILED, Reason.REFUSED, message, has_unread_receipt=bool(other.sent_at)
        )

"""Deliver runs to packed jobs' spools. Closing a spool tells its job to exit when it is idle."""

import logging

from django.db.models import Max

from clusters.shell import decode_output, quote
from experiments import remote
from experiments.engine import job_updates
from experiments.engine.lease import Cycle
from experiments.engine.run_tasks import task_of
from experiments.jobscript import rendering
from experiments.jobscript.site import Site
from experiments.models import Attempt, Job
from experiments.models.states import ExperimentState, JobPhase, Reason, RunState
from experiments.services import transitions

MAX_WAITING_RUNS = 500  # in a spool, beyond those that the job runs at once

log = logging.getLogger(__name__)


def feed(cycle: Cycle) -> None:
    packed = cycle.jobs().filter(experiment__site__packed=True, phase=JobPhase.ACCEPTED)
    lines = []
    payload: list[bytes] = []
    deliveries: dict[str, list[Attempt]] = {}
    closing = []
    for job in packed.filter(cancel_wanted=False, ended_at=None):
        if job.has_left:
            continue
        directory = quote(job.directory)
        _assign_runs(cycle, job)
        if _expects_no_more_runs(job):
            closing += [] if job.spool_closed else [job.pk]
            lines.append(f"close_spool {directory}")  # each time, as a command may be lost
            continue
        unsent = job.attempts.filter(is_open=True, delivered=False, run__stop_reason="")
        tasks = {
            one: text
            for one in unsent.select_related("run")
            if (text := _spool_entry(cycle, job, one))
        }
        if tasks or job.spool_closed:
            payload += tasks.values()
            deliveries[job.token] = list(tasks)
            deliver = f"deliver {directory} {len(tasks)} && " if tasks else ""
            lines.append(f"reopen_spool {directory}; {deliver}echo {job.token}")
    if not lines:
        return
    if closing:
        with cycle.write():  # before the command, so that it is reopened even if the answer is lost
            Job.objects.filter(pk__in=closing).update(spool_closed=True)
    script = "\n".join([remote.source("control.sh"), *lines])
    done = decode_output(cycle.run(script, stdin=payload).stdout).split()
    if confirmed := deliveries.keys() & done:
        with cycle.write():
            sent = [one.pk for token in confirmed for one in deliveries[token]]
            Attempt.objects.filter(pk__in=sent).update(delivered=True)
            Job.objects.filter(token__in=confirmed).update(spool_closed=False)


def _assign_runs(cycle: Cycle, job: Job) -> None:
    experiment = job.experiment
    room = (
        MAX_WAITING_RUNS
        + Site.from_json(experiment.site).slots
        - job.attempts.filter(is_open=True).count()
    )
    if room <= 0 or cycle.cluster.paused or not transitions.ready(experiment).exists():
        return
    with cycle.write():
        experiment.refresh_from_db(fields=["state", "reason"])
        if experiment.state == ExperimentState.PAUSED or experiment.reason:
            return
        runs = transitions.ready(experiment).annotate(last=Max("attempts__number")).order_by("pk")
        chosen = list(runs.values_list("pk", "last")[:room])
        Attempt.objects.bulk_create(
            Attempt(run_id=pk, job=job, number=(last or 0) + 1) for pk, last in chosen
        )
        placed = experiment.runs.filter(pk__in=[pk for pk, _ in chosen])
        transitions.move_all(experiment, placed, RunState.QUEUED, Reason.PENDING, "")


def _spool_entry(cycle: Cycle, job: Job, attempt: Attempt) -> bytes | None:
    """The input of `deliver` for this attempt. If that cannot be written, fail the run."""
    run = attempt.run
    task = task_of(run, attempt.number)
    try:
        return f"{attempt.task}\0{rendering.task_line(job.experiment.spec, task)}\0".encode()
    except Exception as error:  # the same parameters would fail again in every cycle
        log.exception("The script of run %s could not be written.", run.pk)
        message = f"Its script could not be written: {error}"
        with cycle.write():
            job_updates.close(attempt, RunState.FAILED, Reason.REFUSED, message)
        return None


def _expects_no_more_runs(job: Job) -> bool:
    """Whether waiting for more runs would only spend the allocation."""
    experiment = job.experiment
    if experiment.finished or experiment.reason or experiment.state == ExperimentState.PAUSED:
        return True
    if job.attempts.filter(is_open=True, started_at=None, run__stop_reason="").exists():
        return False
    return (
        experiment.runs.count() >= experiment.budget and not transitions.ready(experiment).exists()
    )

"""Feed a packed job with runs, and close its spool when no more will come."""

from django.db.models import Max

from clusters.shell import quote, readable
from experiments import jobscript, progress, remote
from experiments.engine.lease import Cycle
from experiments.models import Attempt, Job
from experiments.site import Site
from experiments.states import ExperimentState, JobPhase, Reason, RunState

AHEAD = 500  # runs in a spool beyond those that fit at once


def feed(cycle: Cycle) -> None:
    packed = cycle.jobs().filter(experiment__site__packed=True, phase=JobPhase.ACCEPTED)
    jobs = [
        job
        for job in packed.filter(cancel_wanted=False, spool_closed=False, ended_at=None)
        if not job.has_left
    ]
    for job in jobs:
        _assign(cycle, job)
    lines, payload, deliveries, closing = [remote.source("control.sh")], [], {}, []
    for job in jobs:
        attempts = list(cycle.attempts().filter(job=job, delivered=False, run__stop_reason=""))
        directory = quote(job.directory)
        if attempts:
            deliveries[job.token] = attempts
            lines.append(f"deliver {directory} {len(attempts)} && echo {job.token}")
            payload += [f"{one.task}\0{_task(one)}\0".encode() for one in attempts]
        elif _has_no_future(job):
            closing.append(job)
            lines.append(f"close_spool {directory} && echo {job.token}")
        lines.append(f"[[ ! -d {directory}/closed ]] || echo closed-{job.token}")
    if not (deliveries or closing):
        return
    done = readable(cycle.run("\n".join(lines), stdin=payload).stdout).split()
    with cycle.write():
        sent = [one.pk for token in deliveries.keys() & done for one in deliveries[token]]
        Attempt.objects.filter(pk__in=sent).update(delivered=True)
        closed = [job.pk for job in jobs if f"closed-{job.token}" in done]
        Job.objects.filter(pk__in=closed).update(spool_closed=True)


def _assign(cycle: Cycle, job: Job) -> None:
    experiment = job.experiment
    room = AHEAD + Site.from_json(experiment.site).slots - job.attempts.filter(is_open=True).count()
    if room <= 0 or cycle.cluster.paused or not progress.unplaced(experiment).exists():
        return
    with cycle.write():
        experiment.refresh_from_db(fields=["state", "reason"])
        if experiment.state == ExperimentState.PAUSED or experiment.reason:
            return
        runs = progress.unplaced(experiment).annotate(last=Max("attempts__number")).order_by("pk")
        chosen = list(runs.values_list("pk", "last")[:room])
        Attempt.objects.bulk_create(
            Attempt(run_id=pk, job=job, number=(last or 0) + 1) for pk, last in chosen
        )
        placed = experiment.runs.filter(pk__in=[pk for pk, _ in chosen])
        progress.move_all(experiment, placed, RunState.QUEUED, Reason.PENDING, "")


def _task(attempt: Attempt) -> str:
    run = attempt.run
    task = jobscript.Task(run.number, attempt.number, run.label, run.params)
    return jobscript.task_line(attempt.job.experiment.spec, task)


def _has_no_future(job: Job) -> bool:
    """Whether waiting for more runs would only spend the allocation."""
    experiment = job.experiment
    if experiment.finished or experiment.state == ExperimentState.PAUSED:
        return True
    if job.attempts.filter(is_open=True, started_at=None).exists():
        return False
    more = experiment.runs.count() < experiment.budget or progress.unplaced(experiment).exists()
    return bool(experiment.reason) or not more

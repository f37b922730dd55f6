"""Serve the requests of `services.attachment`: list the user's jobs, and attach one."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import Max, Q

from clusters import shell
from clusters.connections import scheduler_calls
from clusters.connections.workers import wake
from clusters.models import Account, Lease, Request
from clusters.resources import Resources
from clusters.schedulers import JobState, listings
from clusters.schedulers.listings import ListedJob
from clusters.worker import requests
from clusters.worker.requests import RequestError
from experiments import masking
from experiments.engine.attached import earlier_files, lookup, seen_jobs, status
from experiments.models import EarlierFile, Event, EventKind, Experiment, Job
from experiments.models.notice import Notice
from experiments.models.states import FINAL, ExperimentState
from experiments.services import attachment, outside, transitions
from experiments.spec import SpecError
from experiments.spec.limits import MAX_NAME, MAX_RUNS

OFFERED_HISTORY = timedelta(days=1)
HISTORY = timedelta(days=7)
MAX_OFFERED = 500
MAX_SCRIPT = 2**16

_PLACES = """\
cd && pwd && realpath -ms -- "$work" || exit
[[ -z $given ]] || { CDPATH= cd -- "$given" && pwd; }"""


class _Places(NamedTuple):
    home: str
    work_path: str
    given: str = ""


def offer(request: Request) -> dict[str, Any]:
    assert request.account
    jobs = lookup.own_jobs(request.account, OFFERED_HISTORY).every
    groups = lookup.by_submission([job for job in jobs if not Job.token_in(job.name)])
    groups.sort(key=lambda its: -_timestamp(its[0].submitted_at))
    offered = [_summary(request.account, its) for its in groups[:MAX_OFFERED]]
    return {"jobs": offered, "complete": len(groups) <= MAX_OFFERED}


def attach(request: Request) -> dict[str, Any]:
    account, asked = request.account, request.arguments
    assert account
    number, task = listings.split_id(asked["job"])
    places = _places(request, asked["directory"])
    own = lookup.own_jobs(account, HISTORY)
    every = next((its for its in lookup.by_submission(own.every) if its[0].number == number), [])
    wanted = [job for job in every if task is None or job.task == task]
    if not every and task is None:  # Slurm's other name for a task
        wanted = [job for job in own.every if job.task_number == number][-1:]
        every = [job for job in own.every if wanted and job.number == wanted[0].number]
    if not wanted:
        return {"experiment": _last_with_id(account, asked["job"]).pk}
    if submitted := Job.objects.filter(
        experiment__account=account, token=Job.token_in(wanted[0].name)
    ).first():
        return {"experiment": submitted.experiment_id}
    if len(wanted) > MAX_RUNS:
        raise RequestError(f"An experiment has at most {MAX_RUNS:,} runs. Attach single tasks.")
    roots = [places.given or places.home, places.work_path.rpartition("/")[0] or places.home]
    wanted = lookup.with_logs(account, wanted, roots)
    wanted = [replace(job, directory=places.given or job.directory) for job in wanted]
    script, before = _script(account, wanted), _earlier_files(request, wanted, own.cluster_now)
    with transaction.atomic():
        wake(account.pk)  # writes the lease's row, which locks out the cycle and other requests
        known = _attached(account, every)
        experiment = known[0].experiment if known else _create(request, wanted[0], places)
        if known and places.given and places.given not in {job.work_directory for job in known}:
            raise RequestError(
                f"It is attached as experiment {experiment.pk}, with another directory. Delete "
                "that first, which leaves the job and its files alone."
            )
        ids = {listings.split_id(job.scheduler_id) for job in known}
        if new := [job for job in wanted if (job.number, job.task) not in ids]:
            message = f"Job {asked['job']} on {account.cluster}."
            Event.record(experiment, EventKind.ATTACHED, message, user=request.user)
            Lease.objects.filter(account=account).update(clock_offset=own.clock_offset)
            status.record(_add_runs(experiment, new, script), new, own.cluster_now)
            seen_jobs.record(account, own.every)
            if not known:
                EarlierFile.objects.bulk_create(
                    EarlierFile(experiment=experiment, **fields) for fields in before
                )
            transitions.update_state(experiment)
    return {"experiment": experiment.pk}


def _timestamp(moment: datetime | None) -> float:
    return moment.timestamp() if moment else 0


def _summary(account: Account, jobs: Sequence[ListedJob]) -> dict[str, Any]:
    first, known = jobs[0], _attached(account, jobs)
    states = Counter[JobState](
        JobState.ENDED if job.status.state is JobState.GONE else job.status.state for job in jobs
    )
    return {
        "id": first.number,
        "name": first.name,
        "tasks": 0 if first.task is None else len(jobs),
        "states": {str(state): states[state] for state in JobState if state in states},
        "queue": next((job.queue for job in jobs if job.queue), ""),
        "directory": first.directory,
        "submitted_at": first.submitted_at.isoformat() if first.submitted_at else None,
        "experiment": known[0].experiment_id if known else None,
    }


def _with_number(account: Account, number: str) -> list[Job]:
    starts = Q(scheduler_id=number)
    for separator in "_.[":
        starts |= Q(scheduler_id__startswith=number + separator)
    return list(Job.objects.filter(starts, experiment__account=account).defer("script", "answer"))


def _attached(account: Account, jobs: Sequence[ListedJob]) -> list[Job]:
    """The rows of the experiment that follows this job or array, if there is one."""
    by_id = status.index(jobs)
    rows = [it for it in _with_number(account, jobs[0].number) if not it.has_journal]
    submissions = {job.submitted_at for job in jobs}
    same = [it for it in rows if it.submitted_at in submissions or status.find(it, by_id)]
    return [it for it in rows if same and it.experiment_id == same[-1].experiment_id]


def _last_with_id(account: Account, job_id: str) -> Experiment:
    """A job that the scheduler has forgotten may have been attached or submitted before."""
    number, task = listings.split_id(job_id)
    for job in reversed(_with_number(account, number)):
        if task is None or listings.split_id(job.scheduler_id)[1] == task:
            return job.experiment
    raise RequestError(
        f"The scheduler of {account.cluster} knows no job {job_id} of {account.username}. It may "
        "be another user's, or have ended too long ago."
    )


def _places(request: Request, given: str) -> _Places:
    assert request.account
    variables = f"work={shell.path(request.account.work_path)} given={shell.path(given)}"
    result = shell.run(requests.transport(request), f"{variables}\n{_PLACES}", login=True)
    if result.exit_code:
        wanted = given or request.account.work_path
        raise RequestError(
            f"There is no directory {wanted} on {request.cluster}: {result.error_text}"
        )
    return _Places(*shell.decode_output(result.stdout).splitlines()[:3])


def _script(account: Account, jobs: Sequence[ListedJob]) -> str:
    command = lookup.listing_for(account).script_command(jobs[-1].id)
    if not command:
        return ""
    code, stdout, _ = scheduler_calls.scheduler_output(account, command)
    return "" if code else masking.text(shell.decode_output(stdout[:MAX_SCRIPT]))


def _earlier_files(
    request: Request, jobs: Sequence[ListedJob], now: datetime
) -> list[dict[str, Any]]:
    waiting = [job for job in jobs if job.status.state in (JobState.QUEUED, JobState.HELD)]
    if not (waiting and waiting[0].directory):
        return []
    log_paths = list(dict.fromkeys(path for job in waiting for path in job.log_paths))
    command = earlier_files.command(waiting[0].directory, log_paths, now)
    found = earlier_files.parse(shell.run(requests.transport(request), command).stdout)
    return [
        {"path": path, "size": size, "checksum": checksum, "seen_at": now}
        for path, (size, checksum) in found.items()
    ]


def _create(request: Request, job: ListedJob, places: _Places) -> Experiment:
    assert request.account
    name = " ".join("".join(it if it.isprintable() else " " for it in job.name).split())
    keys = {
        "name": request.arguments["name"] or name[:MAX_NAME] or f"job {job.number}",
        "project": request.arguments["project"] or None,
        "plan_parameters": [] if job.task is None else ["task"],
    }
    try:
        return outside.create_experiment(
            request.account,
            Experiment.Origin.ATTACHED,
            {key: value for key, value in keys.items() if value},
            work_path=places.work_path,
            resources=Resources(queue=job.queue, nodes=job.nodes, walltime=job.walltime),
        )
    except SpecError as error:
        raise RequestError(str(error)) from None


def _add_runs(experiment: Experiment, jobs: Sequence[ListedJob], script: str) -> list[Job]:
    if experiment.finished or experiment.reason:  # more tasks of its array are attached
        experiment.state, experiment.finished_at = ExperimentState.WAITING, None
        experiment.reason = experiment.message = ""
        experiment.save()
        Notice.objects.filter(experiment=experiment).update(is_current=False)
        experiment.runs.filter(state__in=FINAL).update(predates_reopening=True)
    first = (experiment.runs.aggregate(last=Max("number"))["last"] or 0) + 1
    return [
        outside.add_run(
            experiment,
            number,
            job.number if job.task is None else f"{job.number}_{job.task}",
            {} if job.task is None else {"task": job.task},
            tracking=Job.Tracking.SCHEDULER,
            scheduler_id=job.id,
            given_name=job.name,
            work_directory=job.directory,
            log_paths=list(job.log_paths),
            submitted_at=job.submitted_at,
            restarts=job.restarts,
            nodes=job.nodes,
            script=script,
        ).job
        for number, job in enumerate(jobs, first)
    ]


requests.register(attachment.OFFER, offer)
requests.register(attachment.ATTACH, attach)

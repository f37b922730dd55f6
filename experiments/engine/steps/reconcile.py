"""After a restore, take over the jobs that the old portal sent after the backup was made.

Until that is done, an experiment gets no new job and proposes no run.
"""

import base64
import json
import re
import shlex
from dataclasses import dataclass, field
from datetime import UTC, datetime

from django.utils import timezone

from clusters.errors import CommandInterrupted, Unreachable
from clusters.shell import decode_output, join
from experiments import remote
from experiments.engine.lease import Cycle
from experiments.engine.steps import dispatch
from experiments.jobscript.rendering import Task
from experiments.models import Attempt, Event, EventKind, Experiment, Job, Run
from experiments.models.states import RERUNNABLE, JobPhase, Reason, RunState
from experiments.services import grouping, transitions

MAX_JOBS = 500  # in one cycle
_JOB = re.compile(r"job ([0-9a-f]{12}) (\d{1,6}) (\d{1,10}) ([\w+/=]*)", re.ASCII)


@dataclass(frozen=True)
class RemoteJob:
    token: str
    tries: int
    created_at: datetime
    script: str
    tasks: dict[int, Task] = field(default_factory=dict)  # by run


def reconcile(cycle: Cycle) -> None:
    for experiment in cycle.experiments().filter(is_unreconciled=True).exclude(directory=""):
        try:
            with cycle.isolate_errors(experiment):
                _reconcile(cycle, experiment)
        except CommandInterrupted as error:
            # Skip the remaining cluster steps: reading a journal now would ignore unknown runs.
            raise Unreachable(str(error)) from None


def _reconcile(cycle: Cycle, experiment: Experiment) -> None:
    if not experiment.is_submitted:  # qboard has sent no job for it
        with cycle.write():
            Experiment.objects.filter(pk=experiment.pk).update(is_unreconciled=False)
        return
    # Open packed jobs are listed again, as they may have been given more runs since the backup.
    known = (
        experiment.jobs.filter(phase=JobPhase.CLOSED) if experiment.spec.pack else experiment.jobs
    )
    words = ["inventory", experiment.directory, str(MAX_JOBS)]
    call = join([*words, *known.values_list("token", flat=True)])
    result = cycle.run(f"{remote.source('inventory.sh')}\n{call}", timeout=300, cap=256 * 2**20)
    *lines, last = decode_output(result.stdout).removesuffix("\n").split("\n")
    with cycle.write():
        experiment.refresh_from_db()
        if last not in ("end", "more") and not experiment.reason:
            message = f"{experiment.directory} is not there, so nobody can tell what has been run."
            transitions.set_wait_reason(experiment, Reason.WORKDIR, message)
            return
        blocked_runs: set[int] = set()
        for found in _parse(lines):
            _adopt_job(experiment, found, blocked_runs)
        grouping.regroup(experiment)
        if last == "more" or blocked_runs:
            cycle.schedule_next(cycle.cluster.file_interval)
            return
        Experiment.objects.filter(pk=experiment.pk).update(is_unreconciled=False)
        message = "Every job that the cluster has a record of is known."
        Event.record(experiment, EventKind.RECONCILED, message)


def _parse(lines: list[str]) -> list[RemoteJob]:
    jobs: list[RemoteJob] = []
    for line in lines:
        if job := _JOB.fullmatch(line):
            moment, script = datetime.fromtimestamp(int(job[3]), UTC), base64.b64decode(job[4])
            jobs.append(RemoteJob(job[1], int(job[2]), moment, decode_output(script)))
        else:  # as `rendering.task_line` wrote it
            _, run, attempt, label, _, params = shlex.split(line.removesuffix("\\"))
            jobs[-1].tasks.setdefault(
                int(run), Task(int(run), int(attempt), label, json.loads(params))
            )
    return jobs


def _adopt_job(experiment: Experiment, found: RemoteJob, blocked_runs: set[int]) -> None:
    """Adopt a job, or add its runs to `blocked_runs` until their earlier attempts are settled."""
    job = experiment.jobs.filter(token=found.token).first()
    runs = {number: _get_or_create_run(experiment, task) for number, task in found.tasks.items()}
    if job:
        runs = {number: run for number, run in runs.items() if not run.attempts.filter(job=job)}
    is_busy = any(run.attempts.filter(is_open=True).exists() for run in runs.values())
    if is_busy or blocked_runs & runs.keys():
        blocked_runs.update(runs)
        return
    if job is None:
        job = dispatch.new_job(experiment)
        job.token, job.script, job.created_at = found.token, found.script, found.created_at
        dispatch.save_new_job(job)
        job.move(JobPhase.UNKNOWN, tries=found.tries, sent_at=timezone.now())
        Event.record(job, EventKind.ADOPTED, "It was sent after the backup was made.")
    for number, run in runs.items():
        _adopt_attempt(experiment, run, job, found.tasks[number].attempt)


def _get_or_create_run(experiment: Experiment, task: Task) -> Run:
    """Since the backup, a search may have proposed the run, or a step given it parameters."""
    params = {"params_json": json.dumps(task.params)}
    if experiment.parent_id:
        experiment.runs.filter(number=task.run, input_run=None).update(**params)
    fields = {"label": task.label[:200]} | params
    return experiment.runs.get_or_create(number=task.run, defaults=fields)[0]


def _adopt_attempt(experiment: Experiment, run: Run, job: Job, number: int) -> None:
    if run.state not in (RunState.WAITING, *RERUNNABLE) or number < dispatch.next_attempt(run):
        return
    Attempt.objects.create(run=run, job=job, number=number, delivered=True)
    was_cancelled = run.state == RunState.CANCELLED and experiment.reason
    stop = (Reason.CANCELLED, run.message) if was_cancelled else ("", "")
    Run.objects.filter(pk=run.pk).update(
        stop_reason=stop[0], stop_message=stop[1], exit_code=None, predates_reopening=False
    )
    run.move(RunState.WAITING, Reason.SUBMITTING, "Its job was found on the cluster.")
    if job.phase == JobPhase.ACCEPTED:
        run.move(RunState.QUEUED, Reason.PENDING)

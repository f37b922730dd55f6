"""A step's jobs that the scheduler holds behind its parent's, so that the portal may be off.

The scheduler only keeps the order. Whether the parent's runs have succeeded, the job checks itself
as it starts (`remote/steps.sh`). If they have not, its run goes back to waiting in the portal.
"""

import re
from collections import defaultdict

from django.db.models import Q, QuerySet

from clusters.schedulers import JobState
from clusters.schedulers import get as get_scheduler
from clusters.schedulers.pbs import Pbs
from experiments.jobscript import layout
from experiments.jobscript.site import Site
from experiments.models import Attempt, Experiment, Job
from experiments.models.states import LIVE, JobPhase, Outcome, Reason, RunState
from experiments.spec.after import BEST

MAX_AWAITED = 500  # runs
TURNED_BACK = Outcome(
    RunState.WAITING,
    Reason.PARENT,
    "The job that it waited for ended without success, so it waits in qboard again.",
)

Awaited = list[list[str | int]]  # as in `Job.awaits`


def awaited(step: Experiment) -> Awaited:
    """What a job of this step would wait for. Empty unless the scheduler can hold it now."""
    parent = step.parent if step.awaits_parent else None
    if not (parent and _is_order_known(step, parent) and _scheduler_can_hold(step, parent)):
        return []
    if parent.runs.filter(state__in=(RunState.FAILED, RunState.LOST)).exists():
        return []
    in_scheduler = _in_progress(parent).filter(job__phase=JobPhase.ACCEPTED, job__ended_at=None)
    in_scheduler = in_scheduler.exclude(job__state__in=(JobState.ENDED, JobState.GONE))
    found = _pairs(in_scheduler.order_by("pk")[:MAX_AWAITED])
    if len(found) < parent.runs.filter(state__in=LIVE).count():
        return []
    was_tried = step.jobs.filter(awaits=found, attempts__outcome=Reason.PARENT).exists()
    return [] if was_tried else found


def _is_order_known(step: Experiment, parent: Experiment) -> bool:
    """A search's runs, and the best of several, are only known once the portal has the results."""
    if parent.spec.search or parent.reason or parent.layout_version != layout.LAYOUT_VERSION:
        return False
    return bool(step.spec.after and (step.spec.after.runs != BEST or parent.runs.count() == 1))


def _scheduler_can_hold(step: Experiment, parent: Experiment) -> bool:
    if not parent.is_submitted or parent.site["scheduler"] != step.site["scheduler"]:
        return False
    site = Site.from_json(step.site)
    directive = get_scheduler(site.scheduler).dependency_directive
    own = (*site.resources.directives, *site.directives)  # ours would replace one of these
    return bool(directive) and not any(re.search(directive, line) for line in own)


def _in_progress(parent: Experiment) -> QuerySet[Attempt]:
    attempts = Attempt.objects.filter(run__experiment=parent, is_open=True, run__stop_reason="")
    return attempts.filter(job__cancel_wanted=False)


def _pairs(attempts: QuerySet[Attempt]) -> Awaited:
    return [list(pair) for pair in attempts.values_list("job__token", "run__number")]


def runs_by_directory(step: Experiment, awaits: Awaited) -> dict[str, list[int]]:
    """For the job script: the runs that must have succeeded, by their job's directory."""
    found = defaultdict(list)
    for token, run in awaits:
        directory = step.parent.directory if step.parent else ""
        found[layout.job_directory(directory, str(token))].append(int(run))
    return dict(found)


def scheduler_ids(job: Job) -> tuple[str, ...]:
    """For the submit command. A scheduler may refuse the id of a job that has left it."""
    return tuple(_still_in_scheduler(job).values_list("scheduler_id", flat=True))


def _still_in_scheduler(job: Job) -> QuerySet[Job]:
    jobs = Job.objects.filter(token__in={token for token, _ in job.awaits})
    return jobs.filter(phase=JobPhase.ACCEPTED, ended_at=None, left_at=None)


def outdated(step: Experiment) -> list[Job]:
    """Held jobs that await a run which has failed, was cancelled, or needs another job.

    One that is still being cancelled may already have succeeded, and the held job may have run.
    """
    held = step.jobs.exclude(phase=JobPhase.CLOSED).exclude(awaits=[]).defer("script")
    jobs = list(held.filter(cancel_wanted=False, started_at=None))
    if not (jobs and step.parent):
        return []
    is_fine = Q(is_open=True) | Q(run__state=RunState.SUCCEEDED, outcome="")
    known = set(map(tuple, _pairs(Attempt.objects.filter(is_fine, run__experiment=step.parent))))
    return [job for job in jobs if not known.issuperset(map(tuple, job.awaits))]


def was_turned_back(attempt: Attempt) -> bool:
    """Whether its job has ended because of those that it awaited, before the run began."""
    job = attempt.job
    if not job.awaits or attempt.started_at:
        return False
    if job.ended_normally:
        return True
    # PBS deletes a job that awaits one which was deleted before it ran, or which had just left.
    is_deleted = isinstance(job.scheduler, Pbs) and bool(job.cause) and not job.started_at
    awaited_jobs = len({token for token, _ in job.awaits})
    return is_deleted and _still_in_scheduler(job).count() < awaited_jobs

"""Create jobs for waiting runs, as far as the limits allow.

Each job and its token are committed here, before `submit` sends anything, so that a job can be
found by its name after a crash.
"""

import heapq
import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from django.db.models import F, Max

from clusters.models import Cluster
from clusters.resources import ResourceError
from clusters.text import counted
from experiments.engine import held_jobs, retry_policy, slots
from experiments.engine.lease import Cycle
from experiments.engine.run_tasks import task_of
from experiments.jobscript import rendering
from experiments.jobscript.layout import JOB_LOG, JOURNAL
from experiments.jobscript.site import Site
from experiments.models import Attempt, Experiment, Job, Run, Stream
from experiments.models.states import ExperimentState, Reason, RunState
from experiments.services import transitions
from experiments.spec import SpecError

BATCH = 25  # new jobs in one cycle

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Candidate:
    experiment: Experiment
    runs: Iterator[Run]
    awaits: held_jobs.Awaited
    shown_limit: str | None  # what all its waiting runs already say


class CurrentLoad:
    """The account's open jobs, and the cluster's used slots, to check the limits against."""

    def __init__(self, cycle: Cycle) -> None:
        self.cluster = cycle.cluster
        self.queue_limits = dict(self.cluster.queues.values_list("name", "max_jobs"))
        self.by_experiment: Counter[int] = Counter()
        self.by_queue: Counter[str] = Counter()
        self.deferrals: dict[str, str] = {}
        self.cpus, self.out_of_slots = 0, False
        for job in cycle.jobs().filter(tracking=Job.Tracking.JOURNAL):
            self.add(job)
        if self.cluster.slots:
            self.cpus = _lock_and_count_cpus(self.cluster)

    def add(self, job: Job) -> None:
        queue = job.experiment.site["resources"]["queue"]
        self.by_experiment[job.experiment_id] += 1
        self.by_queue[queue] += 1
        if job.retry_at and job.experiment.state != ExperimentState.PAUSED:
            self.deferrals[queue] = job.comment
        self.cpus += job.cpus

    def reason_to_wait(self, experiment: Experiment) -> str:
        """Why this experiment can have no further job now, or an empty string if it can."""
        cluster, queue = self.cluster, experiment.site["resources"]["queue"]
        own = self.by_experiment[experiment.pk]
        if own and experiment.spec.pack:
            return "Waiting for room in the experiment's job."
        if own and (most := experiment.spec.max_concurrent) and own >= most:
            return f"The experiment runs at most {most} at a time."
        if self.by_experiment.total() >= cluster.max_jobs:
            return f"An account may have {counted(cluster.max_jobs, 'job')} on {cluster} at a time."
        if (limit := self.queue_limits.get(queue)) and self.by_queue[queue] >= limit:
            return f"Queue {queue} takes {counted(limit, 'job')} from an account at a time."
        if queue in self.deferrals:
            return f"The cluster takes no more jobs for now: {self.deferrals[queue]}"
        # A job bigger than all the slots runs alone, and smaller ones do not overtake it.
        if cluster.slots and self.cpus:
            self.out_of_slots |= self.cpus + _cpus(Site.from_json(experiment.site)) > cluster.slots
        if self.out_of_slots:
            return f"Waiting for free CPUs: {self.cpus} of {cluster.slots} are in use."
        return ""


def _lock_and_count_cpus(cluster: Cluster) -> int:
    """The CPUs that all accounts' jobs hold. The lock keeps two accounts from taking one slot."""
    Cluster.objects.filter(pk=cluster.pk).update(slots=F("slots"))
    return sum(slots.holders(cluster).values_list("cpus", flat=True))


def dispatch(cycle: Cycle) -> None:
    ready = cycle.experiments().exclude(directory="").exclude(state=ExperimentState.PAUSED)
    if not ready.filter(runs__state=RunState.WAITING).exists():
        return
    with cycle.write():
        if cycle.cluster.paused:
            for experiment in ready:
                message = f"An admin has paused submissions to {cycle.cluster}."
                transitions.set_wait_reason(experiment, Reason.PAUSED, message)
            return
        for experiment in ready.filter(reason="").exclude(site__scheduler=cycle.cluster.scheduler):
            with cycle.isolate_errors(experiment):
                _change_scheduler(cycle, experiment)
        load = CurrentLoad(cycle)
        shown = _limits_shown(cycle)
        by_id = {
            one.pk: Candidate(one, _ready_runs(one), awaits, shown.get(one.pk))
            for one in ready.filter(reason="")
            if (awaits := held_jobs.awaited(one)) or not one.awaits_parent
        }
        # The experiment with the fewest jobs goes first, so a sweep cannot crowd out a run.
        candidates = sorted((load.by_experiment[pk], pk) for pk in by_id)
        dispatched = 0
        while candidates and dispatched < BATCH:
            first = by_id[pk := heapq.heappop(candidates)[1]]
            if first.shown_limit and first.shown_limit == load.reason_to_wait(first.experiment):
                continue
            with cycle.isolate_errors(first.experiment) as work:
                is_dispatched = _dispatch_next_run(cycle, first, load)
            if not work.failed and is_dispatched:
                heapq.heappush(candidates, (load.by_experiment[pk], pk))
                dispatched += 1
    if dispatched == BATCH:
        cycle.schedule_next()


def _ready_runs(experiment: Experiment) -> Iterator[Run]:
    """A generator, so that an experiment that must wait costs no query."""
    yield from transitions.ready(experiment)[: BATCH + 1]


def _limits_shown(cycle: Cycle) -> dict[int, str]:
    """By experiment, the message of a limit that all its runs without a job wait for."""
    runs = Run.objects.filter(experiment__in=cycle.experiments(), state=RunState.WAITING)
    runs = runs.filter(is_paused=False).exclude(pk__in=cycle.attempts().values("run"))
    rows = list(runs.order_by().values_list("experiment", "reason", "message").distinct())
    kinds = Counter(pk for pk, *_ in rows)
    return {pk: text for pk, reason, text in rows if reason == Reason.LIMIT and kinds[pk] == 1}


def _change_scheduler(cycle: Cycle, experiment: Experiment) -> None:
    """Send its further jobs to the cluster's new scheduler, once any packed job has ended."""
    in_use = experiment.spec.pack and cycle.jobs().filter(experiment=experiment).exists()
    if in_use or not transitions.ready(experiment).exists():
        return
    try:
        transitions.renew_site(experiment)
    except SpecError as error:
        message = f"The cluster's scheduler has changed. {error}"
        transitions.halt(experiment, Reason.REFUSED, message, RunState.FAILED)


def _dispatch_next_run(cycle: Cycle, candidate: Candidate, load: CurrentLoad) -> bool:
    """Give the candidate's next run a job, or fail it. False means that no more can go now."""
    experiment, site = candidate.experiment, Site.from_json(candidate.experiment.site)
    run = next(candidate.runs, None)
    if run is None:
        return False
    if wait_reason := load.reason_to_wait(experiment):
        transitions.set_wait_reason(experiment, Reason.LIMIT, wait_reason)
        return False
    starts = max(retry_policy.starts_left(run, experiment.spec), 1)
    task = task_of(run, next_attempt(run), starts)
    task = replace(task, awaits=held_jobs.runs_by_directory(experiment, candidate.awaits))
    job = new_job(experiment)
    job.awaits = candidate.awaits
    try:
        job.script = rendering.script(
            experiment.spec, site, experiment.pk, experiment.directory, job.token, task
        )
    except ResourceError as error:
        transitions.halt(experiment, Reason.REFUSED, str(error), RunState.FAILED)
        return False
    except Exception as error:  # the same parameters would fail again in every cycle
        log.exception("The script of run %s could not be written.", run.pk)
        run.move(RunState.FAILED, Reason.REFUSED, f"Its script could not be written: {error}")
        return True
    save_new_job(job)
    load.add(job)
    Attempt.objects.create(run=run, job=job, number=task.attempt)
    run.move(RunState.WAITING, Reason.SUBMITTING, "Being sent to the scheduler.")
    return True


def new_job(experiment: Experiment) -> Job:
    site = Site.from_json(experiment.site)
    return Job(experiment=experiment, cpus=_cpus(site), nodes=site.resources.nodes)


def save_new_job(job: Job) -> None:
    job.save()
    Stream.objects.bulk_create(
        Stream(job=job, kind=kind, path=path)
        for kind, path in ((Stream.Kind.JOURNAL, JOURNAL), (Stream.Kind.JOB_LOG, JOB_LOG))
    )


def next_attempt(run: Run) -> int:
    return int(run.attempts.aggregate(last=Max("number"))["last"] or 0) + 1


def _cpus(site: Site) -> int:
    return site.resources.nodes * site.resources.cpus_per_node

"""An experiment as a whole: its state, and changes to all its waiting runs at once.

Callers hold the account's lock.
"""

from django.contrib.auth.models import User
from django.db.models import Count, Max, Q, QuerySet, Sum
from django.utils import timezone

from clusters.connections.workers import wake
from experiments import masking
from experiments.models import Attempt, Event, EventKind, Experiment, Run
from experiments.models.states import (
    FINAL,
    LIVE,
    PARENT_ENDINGS,
    RUN_TRANSITIONS,
    UNFINISHED,
    ExperimentState,
    Reason,
    RunState,
)
from experiments.services import steps
from experiments.services.submission import resolve_site


def unplaced(experiment: Experiment) -> QuerySet[Run]:
    """Its waiting runs that have no job yet."""
    placed = Attempt.objects.filter(job__experiment=experiment, is_open=True).values("run")
    return experiment.runs.filter(state=RunState.WAITING).exclude(pk__in=placed)


def ready(experiment: Experiment) -> QuerySet[Run]:
    """Its runs that may be given a job."""
    runs = unplaced(experiment).filter(is_paused=False)
    if experiment.parent_id:  # while the parent is awaited, `dispatch` sends only held jobs
        inputs = Run.objects.filter(experiment=experiment.parent_id)
        is_held = Q(state__in=LIVE, attempts__is_open=True) if experiment.awaits_parent else Q()
        runs = runs.filter(input_run__in=inputs.filter(steps.USABLE | is_held))
    return runs.none() if experiment.is_unreconciled or experiment.needs_code_check else runs


def set_wait_reason(experiment: Experiment, reason: str, message: str) -> None:
    """Show on its runs that have no job why they wait, unless that is for their parent."""
    message = masking.message(message, experiment)
    stale = unplaced(experiment).filter(is_paused=False).exclude(reason=reason, message=message)
    stale.exclude(reason=Reason.PARENT).update(reason=reason, message=message)


def move_all(
    experiment: Experiment,
    runs: QuerySet[Run],
    state: RunState,
    reason: str,
    message: str,
    *,
    user: User | None = None,
) -> None:
    """`Run.move` for many runs at once."""
    runs = runs.filter(state__in=[old for old, new in RUN_TRANSITIONS.items() if state in new])
    run_ids = runs.values_list("pk", flat=True)
    Event.record_for_runs(experiment, run_ids, EventKind(state), message, user=user)
    finished_at = timezone.now() if state in FINAL else None
    runs.update(state=state, reason=reason, message=message, finished_at=finished_at)


def halt(
    experiment: Experiment, reason: str, message: str, state: RunState = RunState.CANCELLED
) -> None:
    """Start no more of its runs. Those that have no job end in `state`, and the rest go on."""
    message = masking.message(message, experiment)
    if experiment.reason != Reason.CANCELLED:
        experiment.reason, experiment.message = reason, message
        experiment.save(update_fields=["reason", "message"])
    move_all(experiment, unplaced(experiment), state, reason, message)


def stop_all(experiment: Experiment, reason: Reason, message: str) -> int:
    """Halt it, and ask the sync cycle to end its runs that have a job. Returns their number."""
    halt(experiment, reason, message)
    live = experiment.runs.filter(state__in=LIVE, stop_reason="")
    return live.update(stop_reason=reason, stop_message=message)


def renew_site(experiment: Experiment) -> None:
    """Apply the cluster's present description to its further jobs. Raises `SpecError`."""
    former, runs = experiment.site["scheduler"], max(experiment.budget, experiment.runs.count())
    experiment.site = resolve_site(experiment.spec, experiment.account, runs)
    experiment.save(update_fields=["site"])
    if experiment.site["scheduler"] != former:
        experiment.jobs.filter(former_scheduler="").update(former_scheduler=former)


def node_hours(experiment: Experiment) -> float:
    return float(experiment.jobs.aggregate(total=Sum("node_seconds"))["total"] or 0) / 3600


def is_over_budget(experiment: Experiment) -> bool:
    limit = experiment.spec.max_node_hours
    return limit is not None and node_hours(experiment) >= limit


def update_state(experiment: Experiment) -> None:
    """Derive its state from its runs."""
    if experiment.finished:
        return
    counts = dict(experiment.runs.values_list("state").annotate(Count("pk")).order_by())
    expects_more_runs = not experiment.reason and sum(counts.values()) < experiment.budget
    expects_more_runs |= experiment.is_unreconciled and bool(experiment.directory)
    expects_more_runs |= not experiment.reason and steps.expects_runs(experiment, counts)
    if expects_more_runs or any(state in LIVE for state in counts):
        if experiment.state == ExperimentState.WAITING and counts.keys() - {RunState.WAITING}:
            experiment.state = ExperimentState.RUNNING
            experiment.save(update_fields=["state"])
        return
    made_all_runs = sum(counts.values()) >= experiment.budget
    cut_short = experiment.runs.filter(reason=Reason.BUDGET)
    if experiment.reason == Reason.BUDGET and made_all_runs and not cut_short.exists():
        experiment.reason = experiment.message = ""  # the node-hours ran out as the last run ended
    experiment.state, reason, message = _final_state(experiment, counts)
    if not experiment.reason:
        experiment.reason, experiment.message = reason, message
    last_end = experiment.runs.aggregate(last=Max("finished_at"))["last"]
    cancelled_no_run = experiment.reason == Reason.CANCELLED and RunState.CANCELLED not in counts
    experiment.finished_at = last_end if last_end and not cancelled_no_run else timezone.now()
    experiment.save(update_fields=["state", "reason", "message", "finished_at"])
    Event.record(experiment, EventKind(experiment.state), experiment.message)
    if experiment.steps.filter(state__in=UNFINISHED).exists():
        wake(experiment.account_id)


def _final_state(
    experiment: Experiment, counts: dict[str, int]
) -> tuple[ExperimentState, str, str]:
    total = sum(counts.values())
    all_cancelled = total > 0 and counts.get(RunState.CANCELLED) == total
    was_cancelled = experiment.reason in (Reason.CANCELLED, *PARENT_ENDINGS)
    if was_cancelled or (all_cancelled and not experiment.reason):
        return ExperimentState.CANCELLED, Reason.CANCELLED, ""
    if experiment.spec.search:
        if experiment.runs.filter(score__isnull=False).exists():
            return ExperimentState.SUCCEEDED, "", ""
        return ExperimentState.FAILED, Reason.NO_OBJECTIVE, "No run gave an objective."
    failed = experiment.runs.filter(state__in=(RunState.FAILED, RunState.LOST))
    if first := failed.first():
        how = "failed or were lost" if counts.get(RunState.LOST) else "failed"
        summary = f"{failed.count()} of {total} runs {how}. {first.label}: "
        return ExperimentState.FAILED, first.reason, (summary if total > 1 else "") + first.message
    if experiment.reason:  # a plan that was cut short is no success
        return ExperimentState.FAILED, "", ""
    if total == 1 and (run := experiment.runs.get()).state == RunState.STOPPED:
        return ExperimentState.FAILED, run.reason, run.message
    return ExperimentState.SUCCEEDED, "", ""

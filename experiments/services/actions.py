"""Cancel, pause, resume, extend and rerun. Callers check permission.

These only change the database and wake the account. The sync cycle then acts on the cluster.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce

from clusters.connections.workers import wake
from experiments.errors import ActionError
from experiments.models import Attempt, Event, EventKind, Experiment, Run
from experiments.models.notice import Notice
from experiments.models.states import (
    FINAL,
    LIVE,
    PARENT_ENDINGS,
    RERUNNABLE,
    ExperimentState,
    Reason,
    RunState,
)
from experiments.services import steps, transitions
from experiments.spec import SpecError, search_runs
from experiments.spec.limits import MAX_RUNS
from experiments.spec.spaces import grid_size


@contextmanager
def _locked(experiment: Experiment) -> Iterator[None]:
    """Reread the experiment under its account's lock, and update its state afterwards."""
    with transaction.atomic():
        wake(experiment.account_id)  # writes the lease's row, which locks out the cycle's writes
        experiment.refresh_from_db()
        yield
        transitions.update_state(experiment)


def _require_submitted(experiment: Experiment, verb: str) -> None:
    if not experiment.is_submitted:
        raise ActionError(f"It was {experiment.origin}, not submitted, so qboard cannot {verb} it.")


def _record_each(experiment: Experiment, runs: QuerySet[Run], user: User, kind: EventKind) -> None:
    Event.record_for_runs(experiment, runs.values_list("pk", flat=True), kind, user=user)


def cancel(experiment: Experiment, user: User) -> None:
    """Cancelling what has already finished changes nothing."""
    with _locked(experiment):
        live = experiment.runs.filter(state__in=LIVE, stop_reason="")
        if experiment.finished or (experiment.reason == Reason.CANCELLED and not live.exists()):
            return
        Event.record(experiment, EventKind.CANCEL, user=user)
        transitions.stop_all(experiment, Reason.CANCELLED, f"Cancelled by {user}.")


def cancel_run(run: Run, user: User) -> None:
    cancel_runs(run.experiment, user, [run.pk])
    run.refresh_from_db()


def cancel_runs(experiment: Experiment, user: User, ids: Collection[int]) -> None:
    """Cancel some of its runs. Those that have finished stay as they are."""
    with _locked(experiment):
        live = experiment.runs.filter(pk__in=ids, state__in=LIVE, stop_reason="")
        message = f"Cancelled by {user}."
        _record_each(experiment, live, user, EventKind.CANCEL)
        unplaced = transitions.unplaced(experiment).filter(pk__in=ids)
        transitions.move_all(
            experiment, unplaced, RunState.CANCELLED, Reason.CANCELLED, message, user=user
        )
        live.update(stop_reason=Reason.CANCELLED, stop_message=message)


def pause_runs(experiment: Experiment, user: User, ids: Collection[int]) -> None:
    """Hold some of its runs in the portal. Those that are in a job go on."""
    _require_submitted(experiment, "pause")
    with _locked(experiment):
        runs = transitions.unplaced(experiment).filter(pk__in=ids)
        if not runs.exists():
            raise ActionError("Only a run that has not been sent to the scheduler can be paused.")
        _record_each(experiment, runs.filter(is_paused=False), user, EventKind.PAUSE)
        runs.update(is_paused=True, reason=Reason.PAUSED, message=f"Paused by {user}.")


def resume_runs(experiment: Experiment, user: User, ids: Collection[int]) -> None:
    """If the whole experiment is paused, its other waiting runs stay paused, each on its own."""
    with _locked(experiment):
        waiting = experiment.runs.filter(state=RunState.WAITING)
        is_whole = experiment.state == ExperimentState.PAUSED
        runs = (
            waiting.filter(pk__in=ids) if is_whole else waiting.filter(pk__in=ids, is_paused=True)
        )
        if not runs.exists():
            raise ActionError("None of these runs is paused.")
        if is_whole:
            others = waiting.exclude(pk__in=ids).filter(is_paused=False)
            message = "Paused with its experiment, of which only other runs were resumed."
            others.update(is_paused=True, reason=Reason.PAUSED, message=message)
            experiment.state = ExperimentState.WAITING
            experiment.save(update_fields=["state"])
        _record_each(experiment, runs, user, EventKind.RESUME)
        runs.update(is_paused=False, reason="", message="")


def pause(experiment: Experiment, user: User) -> None:
    """Start no more runs. Jobs that the scheduler already has go on."""
    _require_submitted(experiment, "pause")
    with _locked(experiment):
        if experiment.finished:
            raise ActionError("It has finished, so there is nothing to pause.")
        if experiment.state != ExperimentState.PAUSED:
            experiment.state = ExperimentState.PAUSED
            experiment.save(update_fields=["state"])
            transitions.set_wait_reason(experiment, Reason.PAUSED, f"Paused by {user}.")
            Event.record(experiment, EventKind.PAUSE, user=user)


def resume(experiment: Experiment, user: User) -> None:
    """End its pause. If it has none of its own, resume the runs that are paused."""
    with _locked(experiment):
        if experiment.state == ExperimentState.PAUSED:
            experiment.state = ExperimentState.WAITING
            experiment.save(update_fields=["state"])
        elif not paused_runs(experiment).update(is_paused=False):
            raise ActionError("It is not paused.")
        transitions.set_wait_reason(experiment, "", "")
        Event.record(experiment, EventKind.RESUME, user=user)


def paused_runs(experiment: Experiment) -> QuerySet[Run]:
    return experiment.runs.filter(state=RunState.WAITING, is_paused=True)


def extension_refusal(experiment: Experiment) -> str:
    """Why it can make no further runs, or empty text."""
    search = experiment.spec.search
    if search is None:
        return "Only a search can be extended."
    size = grid_size(search.space)
    if size is not None and _planned_points(experiment) >= size:
        how = "has been tried" if experiment.finished else "is already planned"
        return f"Every point of its space {how}."
    return ""


def _planned(experiment: Experiment) -> int:
    return experiment.runs.count() if experiment.finished else experiment.budget


def _planned_points(experiment: Experiment) -> int:
    labels = experiment.runs.values_list("label", flat=True)
    left = search_runs.points_left(experiment.spec, _planned(experiment), len(labels))
    return search_runs.count_points(labels) + left


def extend(experiment: Experiment, user: User, runs: int) -> None:
    """Let a search make `runs` more runs."""
    _require_submitted(experiment, "extend")
    with _locked(experiment):
        if why := extension_refusal(experiment) or steps.rerun_refusal(experiment):
            raise ActionError(why)
        has_confirmed = experiment.runs.count() >= _planned(experiment)
        added = search_runs.extension(experiment.spec, runs, has_confirmed=has_confirmed)
        budget = _planned(experiment) + added
        if runs < 1 or budget > MAX_RUNS:
            raise ActionError(f"Add at least 1 run, and at most up to {MAX_RUNS:,} in all.")
        experiment.budget = budget
        _reopen(experiment)
        Event.record(experiment, EventKind.EXTEND, f"{added} more, {budget} in all.", user=user)


def runs_to_rerun(experiment: Experiment) -> QuerySet[Run]:
    """Those that ended badly, but not those that somebody cancelled.

    Only a cancelled experiment with nothing else to rerun gets its cancelled runs back.
    """
    ended = experiment.runs.filter(state__in=RERUNNABLE)
    unwanted = ended.exclude(state=RunState.CANCELLED, reason=Reason.CANCELLED)
    is_cancelled = experiment.state == ExperimentState.CANCELLED
    return ended if is_cancelled and not unwanted.exists() else unwanted


def rerun_failed(experiment: Experiment, user: User, ids: Collection[int] | None = None) -> None:
    """Give a new attempt to `runs_to_rerun`, or to those of `ids` that did not succeed."""
    _require_submitted(experiment, "rerun")
    with _locked(experiment):
        ended = experiment.runs.filter(state__in=RERUNNABLE)
        runs = runs_to_rerun(experiment) if ids is None else ended.filter(pk__in=ids)
        if why := steps.rerun_refusal(experiment, runs):
            raise ActionError(why)
        is_step_without_runs = experiment.reason in PARENT_ENDINGS and not experiment.runs.exists()
        if not (runs.exists() or is_step_without_runs):
            if ids is None and ended.exists():
                raise ActionError("No run has failed. To rerun a cancelled one, choose that run.")
            raise ActionError("No run has failed, been lost or been cancelled.")
        is_partial = ids is not None or (
            experiment.reason == Reason.CANCELLED and runs.count() < ended.count()
        )
        if is_partial and (experiment.finished or experiment.reason):
            # Rerunning chosen runs of a stopped search must not restart the rest of its budget.
            experiment.budget = min(experiment.budget, experiment.runs.count())
        _reopen(experiment)
        latest = Attempt.objects.filter(run=OuterRef("pk")).order_by("-number")
        runs.update(
            exit_code=None,
            stop_reason="",
            stop_message="",
            printed_result="",
            cut_offs=0,
            retries=0,
            continuations=0,
            requeues=0,
            predates_reopening=False,
            is_paused=False,
            first_attempt=Coalesce(Subquery(latest.values("number")[:1]), 0) + 1,
        )
        transitions.move_all(experiment, runs, RunState.WAITING, "", "", user=user)
        Event.record(experiment, EventKind.RERUN, user=user)


def _reopen(experiment: Experiment) -> None:
    """Let an experiment that has finished or halted start runs again."""
    if experiment.is_being_deleted:
        raise ActionError("It is being deleted.")
    if experiment.reason in (Reason.CANCELLED, *PARENT_ENDINGS) and not experiment.finished:
        raise ActionError("It is still being cancelled.")
    if experiment.account.forbidden:
        raise ActionError(experiment.account.forbidden)
    if transitions.is_over_budget(experiment):
        raise ActionError("Its node-hours are spent. Clone it with a higher limit on them.")
    if experiment.finished:
        try:  # the admin may have fixed what made it fail
            transitions.renew_site(experiment)
        except SpecError as error:
            raise ActionError(str(error)) from None
        experiment.state, experiment.finished_at = ExperimentState.WAITING, None
    if experiment.reason == Reason.CODE or (
        experiment.code_hash and not experiment.needs_code_check
    ):
        experiment.freeze_tries += 1
        experiment.needs_code_check = bool(experiment.directory)  # a purge may have damaged it
    experiment.reason = experiment.message = ""
    Notice.objects.filter(experiment=experiment).update(is_current=False)
    experiment.runs.filter(state__in=FINAL).update(predates_reopening=True)
    experiment.empty_jobs, experiment.archived_at = 0, None
    experiment.save()

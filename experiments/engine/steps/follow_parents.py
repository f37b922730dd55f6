"""Let experiments with `after` start, wait or be cancelled, as their parents have fared."""

from django.db.models import QuerySet

from experiments.engine import held_jobs, job_updates
from experiments.engine.lease import Cycle
from experiments.models import Experiment, Job, Run
from experiments.models.states import LIVE, ExperimentState, Reason, RunState
from experiments.objective import standings
from experiments.services import steps, transitions


def follow_parents(cycle: Cycle) -> None:
    following = cycle.experiments().filter(parent__isnull=False, reason="")
    for pk in following.values_list("pk", flat=True):  # parents first, as they are older
        with cycle.write():
            for step in following.filter(pk=pk).select_related("parent"):
                with cycle.isolate_errors(step):
                    _follow(step)


def _follow(step: Experiment) -> None:
    parent = step.parent
    assert parent is not None
    for job in held_jobs.outdated(step):
        _take_back(job)
    if step.awaits_parent:
        steps.add_runs(step)
    if step.awaits_parent and parent.state == ExperimentState.SUCCEEDED:
        step.awaits_parent = False
        step.save(update_fields=["awaits_parent"])
    if step.awaits_parent and parent.finished:
        _cancel(step, *_ending(f"Experiment {parent.pk} ({parent}), which it follows,", parent))
    elif step.awaits_parent:
        if steps.has_own_runs(step.spec) and held_jobs.awaited(step):
            steps.give_input(step, parent.runs.get())
        message = f"It starts when experiment {parent.pk} ({parent}) has succeeded."
        _explain_wait(transitions.unplaced(step), message)
    elif steps.has_own_runs(step.spec):
        _give_best(step, parent)
    if not (step.awaits_parent or step.reason):
        _follow_input_runs(step)
    if step.reason:  # now, so that the step after it is cancelled in this same pass
        transitions.update_state(step)


def _take_back(job: Job) -> None:
    Job.objects.filter(pk=job.pk).update(cancel_wanted=True, retry_at=None)
    outcome = held_jobs.TURNED_BACK
    for attempt in job.attempts.filter(is_open=True).select_related("run"):
        job_updates.close(attempt, outcome.state, outcome.reason, outcome.message)


def _cancel(step: Experiment, reason: Reason, message: str) -> None:
    transitions.stop_all(step, reason, message)
    if step.spec.pack:  # whose job is otherwise left to end by itself
        step.jobs.filter(ended_at=None).update(cancel_wanted=True, retry_at=None)


def _give_best(step: Experiment, parent: Experiment) -> None:
    """All its runs get the same input, even those that a search adds after the parent has grown."""
    if not step.runs.filter(input_run=None, state__in=LIVE).exists():
        return
    given = Run.objects.filter(pk__in=step.runs.values("input_run")).first()
    only = parent.runs.get() if parent.runs.count() == 1 else None
    if source := given or only or standings.best_run(parent):
        steps.give_input(step, source)
    else:
        message = (
            f"Experiment {parent.pk} ({parent}), which it follows, has no best run, as none gave "
            "an objective. Choose its objective and rerun this, or follow each of its runs."
        )
        _cancel(step, Reason.PARENT_FAILED, message)


def _follow_input_runs(step: Experiment) -> None:
    """An experiment can succeed without some of its runs, and those can be rerun later."""
    waiting = transitions.unplaced(step)
    for source in steps.unusable_inputs(step).filter(pk__in=waiting.values("input_run")):
        ending = _ending(f"Its input run, {source} of experiment {step.parent_id},", source)
        transitions.move_all(step, waiting.filter(input_run=source), RunState.CANCELLED, *ending)
    message = "It starts when its input run has succeeded."
    _explain_wait(waiting.filter(input_run__state__in=LIVE), message)
    released = waiting.filter(reason=Reason.PARENT).exclude(input_run__state__in=LIVE)
    released.update(reason="", message="")


def _explain_wait(runs: QuerySet[Run], message: str) -> None:
    stale = runs.filter(is_paused=False).exclude(reason=Reason.PARENT, message=message)
    stale.update(reason=Reason.PARENT, message=message)


def _ending(subject: str, ended: Experiment | Run) -> tuple[Reason, str]:
    how = "failed" if ended.state == RunState.FAILED else f"was {ended.state}"
    reason = Reason.PARENT_CANCELLED if ended.state == RunState.CANCELLED else Reason.PARENT_FAILED
    return reason, f"{subject} {how}. {ended.message}".strip()

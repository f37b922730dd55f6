"""Find what users should be notified of. An experiment gets one notice of each kind."""

from datetime import timedelta

from django.db.models import Count, Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from clusters.models import Account
from experiments.diagnosis import is_loss
from experiments.models import Attempt, Event, Experiment, Run, Series
from experiments.models.notice import Notice, Occasion
from experiments.models.states import UNFINISHED, ExperimentState, RunState
from experiments.notifications import create
from experiments.objective import standings
from experiments.queries import evidence

MAX_AGE = timedelta(days=1)  # an experiment that ended longer ago gets no notice
MAX_SILENCE_CHECKS = 20  # runs whose logs are read in one check for silence
_SILENCES = ("silent_rank", "stalled", "absent_rank")
_FAILED = (RunState.FAILED, RunState.LOST)


def notify_finished() -> None:
    since = timezone.now() - MAX_AGE
    # `finished_at` is by the cluster's clock, and the portal may have learnt of it much later.
    end_events = Event.objects.filter(experiment=OuterRef("pk"), run=None, kind=OuterRef("state"))
    is_recent = Q(finished_at__gt=since) | Exists(end_events.filter(at__gt=since))
    ended = _not_notified(Occasion.FINISH).exclude(finished_at=None).filter(is_recent)
    for experiment in ended.exclude(state=ExperimentState.CANCELLED):
        _notify_nan(Experiment.objects.filter(pk=experiment.pk))
        text = _summary(experiment)
        # Send one notice: of the failure if that is wanted and not yet sent, else of the end.
        as_failure = (
            experiment.state == ExperimentState.FAILED
            and create.wants(experiment, Occasion.FAILURE)
            and _not_notified(Occasion.FAILURE).filter(pk=experiment.pk).exists()
        )
        if as_failure:
            create.notify_experiment(experiment, Occasion.FAILURE, experiment.state, text)
        wanted = not as_failure and create.wants(experiment, Occasion.FINISH)
        create.notify_experiment(
            experiment, Occasion.FINISH, experiment.state, text, is_wanted=wanted
        )


def notify_first_failures() -> None:
    is_new_failure = Q(state__in=_FAILED, predates_reopening=False)
    failed = Run.objects.filter(is_new_failure, experiment=OuterRef("pk"))
    for experiment in _not_notified(Occasion.FAILURE).filter(Exists(failed), state__in=UNFINISHED):
        runs = experiment.runs.order_by("finished_at")
        unfinished = runs.filter(finished_at=None)
        # If none is left to run, the notice of the experiment's end is about to be sent.
        if (run := runs.filter(is_new_failure).first()) and unfinished.exists():
            text = f"{run.message}\nThe other runs go on. If more fail, you get no further notice."
            title = f"run {run.label} {'was lost' if run.state == RunState.LOST else 'failed'}"
            create.notify_experiment(
                experiment, Occasion.FAILURE, title, text, run.get_absolute_url()
            )


def notify_nans() -> None:
    _notify_nan(Experiment.objects.filter(state__in=UNFINISHED))


def notify_silences() -> None:
    live = _not_notified(Occasion.SILENCE).filter(state__in=UNFINISHED)
    quiet = evidence.possibly_silent(Run.objects.filter(experiment__in=live))
    # At random, so that every run is checked in time, however many there are.
    sample = list(quiet.order_by("?").values_list("pk", flat=True)[:MAX_SILENCE_CHECKS])
    for run in Run.objects.filter(pk__in=sample).select_related("experiment__account__user"):
        for finding in (it for it in evidence.findings(run) if it.code in _SILENCES):
            text = f"Run {run.label}: {finding.evidence}\n{finding.advice}"
            path = run.get_absolute_url()
            create.notify_experiment(run.experiment, Occasion.SILENCE, finding.title, text, path)


def notify_sign_ins() -> None:
    notices = Notice.objects.filter(is_current=True, account__isnull=False)
    if signed_in := list(notices.exclude(account__status__in=Account.BLOCKED).values_list("pk")):
        notices.filter(pk__in=[pk for (pk,) in signed_in]).update(is_current=False)
    waiting = Experiment.objects.filter(account=OuterRef("pk"), state__in=UNFINISHED)
    blocked = Account.objects.filter(Exists(waiting), status__in=Account.BLOCKED)
    for account in blocked.exclude(pk__in=notices.values("account")):
        text = (
            "Until qboard can log in again, it submits no jobs and shows no new results. "
            "Jobs that are already on the cluster go on."
        )
        create.notify_account(account, f"{account.problem}\n{text}".strip())


def _not_notified(occasion: Occasion) -> QuerySet[Experiment]:
    notices = Notice.objects.filter(experiment=OuterRef("pk"), occasion=occasion, is_current=True)
    followed = Experiment.objects.exclude(origin=Experiment.Origin.IMPORTED)  # those are no news
    return followed.filter(~Exists(notices)).select_related("account__user")


def _notify_nan(experiments: QuerySet[Experiment]) -> None:
    pending = _not_notified(Occasion.NAN).filter(pk__in=experiments.values("pk"))
    nonfinite = Series.objects.filter(
        experiment__in=pending.values("pk"), count__gt=0, last_value=None
    )
    # A rerun's curve ends in the NaN of its earlier attempt until it has points of its own.
    later = Attempt.objects.filter(run=OuterRef("run"), number__gt=OuterRef("attempt"))
    nonfinite = nonfinite.filter(~Exists(later)).exclude(run__state=RunState.WAITING)
    nonfinite = nonfinite.filter(run__predates_reopening=False)
    tags = nonfinite.order_by().values_list("experiment", "tag").distinct()
    for pk, tag in {pk: tag for pk, tag in tags if is_loss(tag)}.items():
        if series := nonfinite.filter(experiment=pk, tag=tag).first():
            run, title = series.run, f"{tag} is {series.last_text.replace('nan', 'NaN')}"
            step = series.first_nonfinite_step
            text = f"Run {run.label} first reported it at step {step} (from {series.source})."
            create.notify_experiment(
                run.experiment, Occasion.NAN, title, text, run.get_absolute_url()
            )


def _summary(experiment: Experiment) -> str:
    counts = experiment.runs.values_list("state").annotate(Count("pk")).order_by("state")
    lines = [experiment.message]
    if sum(count for _, count in counts) > 1:
        lines.append("Runs: " + ", ".join(f"{count:,} {state}" for state, count in counts) + ".")
    return "\n".join(filter(None, [*lines, *_about_the_best(experiment)]))


def _about_the_best(experiment: Experiment) -> list[str]:
    metric = experiment.objective_metric or "objective"
    goal = f"{'Lower' if experiment.objective_goal == 'min' else 'Higher'} is better."
    if experiment.grouped_over and (leaders := standings.Standings(experiment).leaders()):
        group = leaders[0]
        first = f"Best mean {metric}: {group.summary} ({group.label}). {goal}"
        return [first, group.note, standings.verdict(leaders)]
    if best := standings.best_run(experiment):
        early = ", which was stopped early" * (best.state == RunState.STOPPED)
        lines = [f"Best {metric}: {best.objective:.6g} ({best.label}{early}). {goal}"]
        if lucky := standings.luckier_run(experiment, best):
            lines.append(f"{lucky.label} scored {lucky.objective:.6g}, probably by luck.")
        return lines
    return []

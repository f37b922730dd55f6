"""Looking for what is worth telling. Each occasion is told once for a whole experiment."""

from datetime import timedelta

from django.db.models import Count, Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from clusters.models import Account
from experiments.diagnosis import is_loss
from experiments.models import Attempt, Event, Experiment, Run, Series
from experiments.models.notice import Notice, Occasion
from experiments.models.states import UNFINISHED, ExperimentState, RunState
from experiments.notifications import create
from experiments.queries import evidence

NEWS_FOR = timedelta(days=1)  # an end that a stopped portal has missed for longer is not told
MOST_SUSPECTS = 20  # runs whose logs one look for silence reads
_SILENCES = ("silent_rank", "stalled", "absent_rank")
_FAILED = (RunState.FAILED, RunState.LOST)


def notify_finished() -> None:
    since = timezone.now() - NEWS_FOR
    # `finished_at` is by the cluster's clock, and the portal may have learnt of it much later.
    noticed = Event.objects.filter(experiment=OuterRef("pk"), run=None, kind=OuterRef("state"))
    is_news = Q(finished_at__gt=since) | Exists(noticed.filter(at__gt=since))
    ended = _untold(Occasion.FINISH).exclude(finished_at=None).filter(is_news)
    for experiment in ended.exclude(state=ExperimentState.CANCELLED):
        _tell_of_nan(Experiment.objects.filter(pk=experiment.pk))
        text = _summary(experiment)
        # A failure is told as one if that is wanted and still news; never as both.
        as_failure = (
            experiment.state == ExperimentState.FAILED
            and create.wants(experiment, Occasion.FAILURE)
            and _untold(Occasion.FAILURE).filter(pk=experiment.pk).exists()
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
    for experiment in _untold(Occasion.FAILURE).filter(Exists(failed), state__in=UNFINISHED):
        runs = experiment.runs.order_by("finished_at")
        unfinished = runs.filter(finished_at=None)
        # If none is left to run, the experiment's own end is about to be told.
        if (run := runs.filter(is_new_failure).first()) and unfinished.exists():
            text = f"{run.message}\nThe other runs go on, and further failures are not told."
            what = f"run {run.label} {'was lost' if run.state == RunState.LOST else 'failed'}"
            create.notify_experiment(
                experiment, Occasion.FAILURE, what, text, run.get_absolute_url()
            )


def notify_nans() -> None:
    _tell_of_nan(Experiment.objects.filter(state__in=UNFINISHED))


def notify_silences() -> None:
    live = _untold(Occasion.SILENCE).filter(state__in=UNFINISHED)
    quiet = evidence.possibly_silent(Run.objects.filter(experiment__in=live))
    # At random, so that every run is checked in time, however many there are.
    suspects = list(quiet.order_by("?").values_list("pk", flat=True)[:MOST_SUSPECTS])
    for run in Run.objects.filter(pk__in=suspects).select_related("experiment__account__user"):
        for finding in (it for it in evidence.findings(run) if it.code in _SILENCES):
            text = f"Run {run.label}: {finding.evidence}\n{finding.advice}"
            path = run.get_absolute_url()
            create.notify_experiment(run.experiment, Occasion.SILENCE, finding.title, text, path)


def notify_sign_ins() -> None:
    told = Notice.objects.filter(is_current=True, account__isnull=False)
    if mended := list(told.exclude(account__status__in=Account.BLOCKED).values_list("pk")):
        told.filter(pk__in=[pk for (pk,) in mended]).update(is_current=False)
    waiting = Experiment.objects.filter(account=OuterRef("pk"), state__in=UNFINISHED)
    blocked = Account.objects.filter(Exists(waiting), status__in=Account.BLOCKED)
    for account in blocked.exclude(pk__in=told.values("account")):
        text = "Until then nothing is submitted or followed. Jobs already on the cluster go on."
        create.notify_account(account, f"{account.problem}\n{text}".strip())


def _untold(occasion: Occasion) -> QuerySet[Experiment]:
    told = Notice.objects.filter(experiment=OuterRef("pk"), occasion=occasion, is_current=True)
    return Experiment.objects.filter(~Exists(told)).select_related("account__user")


def _tell_of_nan(experiments: QuerySet[Experiment]) -> None:
    untold = _untold(Occasion.NAN).filter(pk__in=experiments.values("pk"))
    gone = Series.objects.filter(experiment__in=untold.values("pk"), count__gt=0, last_value=None)
    # A rerun's curve ends in the NaN of its earlier attempt until it has points of its own.
    later = Attempt.objects.filter(run=OuterRef("run"), number__gt=OuterRef("attempt"))
    gone = gone.filter(~Exists(later)).exclude(run__state=RunState.WAITING)
    gone = gone.filter(run__predates_reopening=False)
    tags = gone.order_by().values_list("experiment", "tag").distinct()
    for pk, tag in {pk: tag for pk, tag in tags if is_loss(tag)}.items():
        if series := gone.filter(experiment=pk, tag=tag).first():
            run, what = series.run, f"{tag} is {series.last_text.replace('nan', 'NaN')}"
            step = series.first_nonfinite_step
            text = f"In run {run.label}, on {series.source}, first at step {step}."
            create.notify_experiment(
                run.experiment, Occasion.NAN, what, text, run.get_absolute_url()
            )


def _summary(experiment: Experiment) -> str:
    counts = experiment.runs.values_list("state").annotate(Count("pk")).order_by("state")
    lines = [experiment.message]
    if sum(count for _, count in counts) > 1:
        lines.append("Runs: " + ", ".join(f"{count:,} {state}" for state, count in counts) + ".")
    if best := experiment.runs.filter(score__isnull=False).order_by("score", "number").first():
        metric, goal = experiment.objective_metric or "objective", experiment.objective_goal
        lines.append(f"Best {metric}: {best.objective:.6g} ({best.label}). It is {goal}imised.")
    return "\n".join(filter(None, lines))

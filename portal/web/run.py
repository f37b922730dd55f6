"""A run's page."""

from django.contrib import messages
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from clusters.sites.health import account_problems
from experiments.errors import ActionError
from experiments.jobscript import layout
from experiments.metrics import recorded_settings
from experiments.metrics.searched import where_looked
from experiments.models import Attempt, Event, Run, Stream
from experiments.models.states import RERUNNABLE
from experiments.queries import evidence, timeline
from experiments.services import actions, continuing, picked_numbers, watching
from portal import polling
from portal.users.current import current_user
from portal.web import log_choice, logs
from portal.web.access import find_run, may

MAX_EVENTS = 100
FIRST_CURVE_SECONDS = 120  # a run that has no curve after this long is told where qboard looked


@require_safe
@polling.page(polling.run_version)
def run_page(request: HttpRequest, pk: int) -> HttpResponse:
    run = find_run(request, pk)
    experiment, spec = run.experiment, run.experiment.spec
    watching.watch(experiment)
    attempts = list(run.attempts.select_related("job").order_by("number"))
    attempt = attempts[-1] if attempts else None
    if attempt:
        attempt.job.experiment = experiment
    may_operate = may(request, experiment, "operate")
    may_edit = may_operate or may(request, experiment, "edit")
    findings = evidence.findings(run)
    streams = log_choice.in_order(run)
    rank_at_fault = next((it.rank for it in findings if it.rank is not None), None)
    log = log_choice.choose(streams, request.GET.get("log", ""), attempt, rank_at_fault)
    rank_logs = log_choice.by_rank(streams, attempt) if attempt and findings else {}
    expects_curves = run.finished or (run.seconds or 0) > FIRST_CURVE_SECONDS
    lacks_curves = expects_curves and not _has_curves(run)
    explains_no_curves = lacks_curves and spec.tensorboard and run.started_at
    context = {
        "run": run,
        "experiment": experiment,
        "spec": spec,
        "is_single": not (spec.search or experiment.runs.exclude(pk=run.pk).exists()),
        "params": list(run.params.items()),
        "attempt": attempt,
        "job": attempt and attempt.job,
        "account_problems": [] if run.finished else account_problems(experiment.account),
        "findings": [(it, rank_logs.get(it.rank)) for it in findings],
        "warnings": list(dict.fromkeys([*run.warnings, *experiment.warnings])),
        "ended_without_curves": run.finished and lacks_curves,
        "searched": where_looked(run) if explains_no_curves else None,
        "recorded_settings": list(recorded_settings.of_run(run).items()),
        "picked_patterns": picked_numbers.picked(experiment),
        "pending_runs": picked_numbers.pending_runs(experiment),
        "log_groups": log_choice.options(streams, attempts, log),
        "log": log,
        # logs.js fetches further text itself, so a poll of the page leaves the text out.
        "log_text": logs.last_window(log) if log and "HX-Request" not in request.headers else None,
        "timeline_charts": attempt and attempt.timeline and timeline.charts(attempt.timeline),
        "file_types": ("svg", "pdf"),
        "timeline_path": attempt and attempt.timeline and _timeline_path(attempt),
        "has_files": may_operate and run.started_at and not experiment.account.cluster.is_uploads,
        "attempts": attempts,
        "may_edit": may_edit,
        "may_operate": may_operate,
        "events": _events(run, attempts),
        "may_cancel": not (run.finished or run.stop_reason) and may_edit,
        "may_continue": may_operate and not continuing.refusal(run),
        "may_rerun": may_operate and experiment.is_submitted and run.state in RERUNNABLE,
    }
    return render(request, "run/page.html", context)


@require_POST
def cancel(request: HttpRequest, pk: int) -> HttpResponse:
    run = find_run(request, pk, "edit")
    actions.cancel_run(run, current_user(request))
    return redirect(run)


@require_POST
def rerun(request: HttpRequest, pk: int) -> HttpResponse:
    run = find_run(request, pk, "operate")
    try:
        actions.rerun_failed(run.experiment, current_user(request), [run.pk])
    except ActionError as error:
        messages.error(request, str(error))
    return redirect(run)


def _timeline_path(attempt: Attempt) -> str:
    summary = attempt.streams.filter(kind=Stream.Kind.TIMELINE).first()
    path = summary.path.replace("-summary", "") if summary else layout.TIMELINE
    return f"{attempt.number}/{path}"


def _has_curves(run: Run) -> bool:
    event_files = Stream.objects.filter(attempt__run=run, kind=Stream.Kind.EVENTS)
    return run.series.filter(hidden=False).exists() or event_files.exists()


def _events(run: Run, attempts: list[Attempt]) -> list[Event]:
    """The latest of its own, its jobs' and its experiment's."""
    shared = Q(run=None) & (Q(job=None) | Q(job__in=[it.job_id for it in attempts]))
    events = run.experiment.events.filter(Q(run=run) | shared).select_related("user")
    return list(events.order_by("-id")[:MAX_EVENTS])[::-1]

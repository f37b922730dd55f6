"""An experiment's page, and what can be done from it."""

import json
from collections.abc import Callable, Sequence

from django import forms
from django.contrib import messages
from django.contrib.auth.models import User
from django.core.paginator import Paginator
from django.db.models import F
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from experiments import actions, progress
from experiments.board.views import MAX_COMPARED_RUNS
from experiments.models import Experiment, Run
from experiments.models.project import Action
from experiments.states import RERUNNABLE, RunState
from experiments.views.access import find_experiment, may, user_of
from experiments.views.tally import tallies
from experiments.views.trouble import troubles

PAGE_SIZE = 50
MAX_COLUMNS = 16
SAMPLE = 500  # runs that are read, beside the page's own, to learn which parameters vary


@require_safe
def experiment_page(request: HttpRequest, pk: int) -> HttpResponse:
    experiment = find_experiment(request, pk)
    (tally,) = tallies([experiment])
    ranked = experiment.runs.order_by(F("score").asc(nulls_last=True), "number")
    state = request.GET.get("state", "")
    state = state if state in RunState.values else ""
    page = Paginator(ranked.filter(state=state) if state else ranked, PAGE_SIZE).get_page(
        request.GET.get("page")
    )
    best = ranked.filter(score__isnull=False).first()
    varied = _varied(experiment, page)
    columns = varied[:MAX_COLUMNS]
    context = {
        "experiment": experiment,
        "tally": tally,
        "troubles": [] if experiment.finished else troubles(experiment.account),
        "node_hours": progress.node_hours(experiment),
        "best": best,
        "best_params": [it for it in best.params.items() if it[0] in columns] if best else [],
        "page": page,
        "state": state,
        "columns": columns,
        "columns_left_out": len(varied) - len(columns),
        "rows": [(n, run, _cells(run, columns)) for n, run in enumerate(page, page.start_index())],
        "rerunnable": tally.among(RERUNNABLE),
        "may_edit": may(request, experiment, "edit"),
        "may_operate": may(request, experiment, "operate"),
    }
    return render(request, "experiments/experiment.html", context)


@require_POST
def act(
    request: HttpRequest, pk: int, needs: Action, action: Callable[[Experiment, User], None]
) -> HttpResponse:
    experiment = find_experiment(request, pk, needs)
    try:
        action(experiment, user_of(request))
    except actions.ActionError as error:
        messages.error(request, str(error))
    runs = list(experiment.runs.all()[:2])
    return redirect(runs[0] if "to_run" in request.POST and len(runs) == 1 else experiment)


def extend(request: HttpRequest, pk: int) -> HttpResponse:
    def by_posted_number(experiment: Experiment, user: User) -> None:
        try:
            runs = forms.IntegerField().clean(request.POST.get("runs"))
        except forms.ValidationError:
            raise actions.ActionError("Give the number of runs to add, such as 20.") from None
        actions.extend(experiment, user, runs)

    return act(request, pk, "operate", by_posted_number)


@require_safe
def compare(request: HttpRequest, pk: int) -> HttpResponse:
    """From the table's ticks to their board."""
    experiment = find_experiment(request, pk)
    ticked = [it for it in request.GET.getlist("run") if it.isdecimal() and len(it) < 19]
    ids = experiment.runs.filter(pk__in=ticked[:MAX_COMPARED_RUNS]).values_list("pk", flat=True)
    if not ids:
        messages.error(request, "Tick the runs to compare first.")
        return redirect(experiment)
    return redirect("compare-board", ",".join(map(str, ids)))


def _varied(experiment: Experiment, shown: Sequence[Run]) -> list[str]:
    spec = experiment.spec
    sample = experiment.runs.values_list("params_json", flat=True)[:SAMPLE]
    rows = [*map(json.loads, sample), *(run.params for run in shown)]
    names = spec.search.space if spec.search else spec.plan_parameters
    return [name for name in names if len({repr(row.get(name)) for row in rows}) > 1]


def _cells(run: Run, columns: list[str]) -> list[object]:
    params = run.params
    return [params.get(name, "\N{EN DASH}") for name in columns]

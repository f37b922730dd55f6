"""An experiment's page, and what can be done from it."""

from collections.abc import Callable
from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.auth.models import User
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from clusters.sites.health import account_problems
from experiments.errors import ActionError
from experiments.models import Experiment
from experiments.models.project import Action
from experiments.models.states import RERUNNABLE
from experiments.objective import standings
from experiments.queries.state_counts import count_states
from experiments.services import actions, grouping, objective_changes, transitions, watching
from experiments.spec import Objective, SpecError
from portal import polling
from portal.users.current import current_user
from portal.web import run_table
from portal.web.access import find_experiment, may

MAX_BEST_PARAMS = 12

_LABELS = {
    "metric": "Metric",
    "goal": "Goal",
    "pick": "Value of the curve",
    "across": "Across ranks and nodes",
    "group_over": "Also average over",
}


@require_safe
@polling.page(polling.experiment_version)
def experiment_page(request: HttpRequest, pk: int) -> HttpResponse:
    experiment = find_experiment(request, pk)
    watching.watch(experiment)
    (state_counts,) = count_states([experiment])
    ranked = standings.Standings(experiment) if experiment.grouped_over else None
    table = run_table.build(request.GET, experiment, state_counts, ranked)
    may_operate = may(request, experiment, "operate")
    context = {
        "experiment": experiment,
        "state_counts": state_counts,
        "account_problems": [] if experiment.finished else account_problems(experiment.account),
        "node_hours": transitions.node_hours(experiment),
        **_best(experiment, ranked, table.varied),
        "awaits_grouping": grouping.awaits_grouping(experiment),
        "stated_goal": experiment.spec.objective.model_dump(exclude_defaults=True).get("goal"),
        "table": table,
        "page": table.page,
        "rerunnable": state_counts.among(RERUNNABLE) if experiment.is_submitted else 0,
        "may_edit": may_operate or may(request, experiment, "edit"),
        "may_operate": may_operate,
    }
    return render(request, "experiment/page.html", context)


def _best(
    experiment: Experiment, ranked: standings.Standings | None, varied: list[str]
) -> dict[str, Any]:
    leaders = ranked.leaders() if ranked else []
    if leaders:
        best = experiment.runs.filter(pk=leaders[0].best_run or 0).first()
        params = standings.settings(leaders[:1])[leaders[0].number]
    else:
        best = standings.best_run(experiment)
        params = best.params if best else {}
    return {
        "best": best,
        "best_group": leaders[0] if leaders else None,
        "best_params": [(it, params[it]) for it in varied if it in params][:MAX_BEST_PARAMS],
        "luckiest": standings.luckier_run(experiment, best),
        "verdict": standings.verdict(leaders),
    }


@require_POST
def act(
    request: HttpRequest, pk: int, permission: Action, action: Callable[[Experiment, User], None]
) -> HttpResponse:
    experiment = find_experiment(request, pk, permission)
    try:
        action(experiment, current_user(request))
    except ActionError as error:
        messages.error(request, str(error))
    runs = list(experiment.runs.all()[:2])
    return redirect(runs[0] if "to_run" in request.POST and len(runs) == 1 else experiment)


@require_POST
def change_objective(request: HttpRequest, pk: int) -> HttpResponse:
    experiment = find_experiment(request, pk, "edit")
    given = {key: request.POST[key] for key in Objective.model_fields if key in request.POST}
    try:
        with transaction.atomic():
            objective_changes.change(experiment, current_user(request), given)
            if "group_over" in request.POST:
                keys = {"group_over": request.POST["group_over"]}
                seeds = {"group_seeds": "group_seeds" in request.POST}
                grouping.change(experiment, current_user(request), keys | seeds)
    except SpecError as error:
        for problem in error.problems:
            key = problem.field.removeprefix("objective.").partition(".")[0]
            messages.error(request, f"{_LABELS.get(key, 'Objective')}: {problem.message}")
    except ActionError as error:
        messages.error(request, str(error))
    return redirect(experiment)


def extend(request: HttpRequest, pk: int) -> HttpResponse:
    def by_posted_number(experiment: Experiment, user: User) -> None:
        try:
            runs = forms.IntegerField().clean(request.POST.get("runs"))
        except forms.ValidationError:
            raise ActionError("Give the number of runs to add, such as 20.") from None
        actions.extend(experiment, user, runs)

    return act(request, pk, "operate", by_posted_number)

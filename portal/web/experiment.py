"""An experiment's page, and what can be done from it."""

from collections.abc import Callable

from django import forms
from django.contrib import messages
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from clusters.sites.health import account_problems
from experiments.errors import ActionError
from experiments.models import Experiment
from experiments.models.project import Action
from experiments.models.states import RERUNNABLE
from experiments.queries.state_counts import count_states
from experiments.services import actions, objective_changes, transitions, watching
from experiments.spec import Objective, SpecError
from portal import polling
from portal.users.current import current_user
from portal.web import run_table
from portal.web.access import find_experiment, may

MAX_BEST_PARAMS = 12


@require_safe
@polling.page(polling.experiment_version)
def experiment_page(request: HttpRequest, pk: int) -> HttpResponse:
    experiment = find_experiment(request, pk)
    watching.watch(experiment)
    (state_counts,) = count_states([experiment])
    best = experiment.runs.filter(score__isnull=False).order_by("score", "id").first()
    table = run_table.build(request.GET, experiment, state_counts)
    params = best.params if best else {}
    may_operate = may(request, experiment, "operate")
    context = {
        "experiment": experiment,
        "state_counts": state_counts,
        "account_problems": [] if experiment.finished else account_problems(experiment.account),
        "node_hours": transitions.node_hours(experiment),
        "best": best,
        "best_params": [(it, params[it]) for it in table.varied if it in params][:MAX_BEST_PARAMS],
        "stated_goal": experiment.spec.objective.model_dump(exclude_defaults=True).get("goal"),
        "table": table,
        "page": table.page,
        "rerunnable": state_counts.among(RERUNNABLE) if experiment.is_submitted else 0,
        "may_edit": may_operate or may(request, experiment, "edit"),
        "may_operate": may_operate,
    }
    return render(request, "experiment/page.html", context)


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
        objective_changes.change(experiment, current_user(request), given)
    except SpecError as error:
        messages.error(request, " ".join(map(str, error.problems)))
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

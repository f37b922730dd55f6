"""Actions on the ticked runs. The query string has the table's filter and ordering."""

from collections.abc import Collection
from typing import cast
from urllib.parse import urlencode

from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_POST

from experiments.errors import ActionError
from experiments.models import Experiment, Run
from experiments.queries import ranking
from experiments.queries.run_filters import FilterError
from experiments.queries.runs import ACTIONS, RunQuery
from portal.tensorboard.views import MAX_COMPARED_RUNS
from portal.users.current import current_user
from portal.web.access import find_experiment

SEEDS = 5
_SUCCESS_MESSAGES = {
    "cancel": "The ticked runs that had not ended are being cancelled.",
    "pause": "The ticked runs that had not been sent to the scheduler are paused.",
    "resume": "The ticked runs that were paused may start again.",
    "rerun": "The ticked runs that had failed, been lost or been cancelled will run again.",
}


@require_POST
def act(request: HttpRequest, pk: int, verb: str) -> HttpResponse:
    permission, action = ACTIONS[verb]
    experiment = find_experiment(request, pk, permission)
    try:
        # A subquery, as there can be more runs than a statement takes values.
        ids = _selected_runs(request, experiment).values_list("pk", flat=True)
        action(experiment, current_user(request), cast(Collection[int], ids))
    except (ActionError, FilterError) as error:
        messages.error(request, str(error))
    else:
        messages.success(request, _SUCCESS_MESSAGES[verb])
    return _redirect_to_table(request, experiment)


@require_POST
def open_in(request: HttpRequest, pk: int) -> HttpResponse:
    """Redirect to Compare, TensorBoard or the submission form, with the ticked runs."""
    experiment = find_experiment(request, pk)
    try:
        ordering = RunQuery.read(request.GET).ordering
        ranked = ranking.rank(_selected_runs(request, experiment), ordering, experiment)
        ids = ranked.ids(0, MAX_COMPARED_RUNS + 1)
        if len(ids) > MAX_COMPARED_RUNS:
            raise ActionError(f"That takes at most {MAX_COMPARED_RUNS} runs. Tick fewer.")
    except (ActionError, FilterError) as error:
        messages.error(request, str(error))
        return _redirect_to_table(request, experiment)
    target, runs = request.POST.get("in"), urlencode({"run": ids}, doseq=True)
    if target == "board":
        return redirect("compare-board", ",".join(map(str, ids)))
    if target in ("clone", "seeds"):
        seeds = f"&seeds={SEEDS}" if target == "seeds" else ""
        return redirect(f"{reverse('submit')}?clone={pk}&{runs}{seeds}")
    return redirect(f"{reverse('compare')}?{runs}")


def _selected_runs(request: HttpRequest, experiment: Experiment) -> QuerySet[Run]:
    if "all" in request.POST:
        runs = RunQuery.read(request.GET).narrow(experiment.runs.all(), experiment)
    else:
        ids = [it for it in request.POST.getlist("run") if it.isdecimal() and len(it) < 19]
        runs = experiment.runs.filter(pk__in=ids)
    if not runs.exists():
        raise ActionError("Tick some runs first.")
    return runs


def _redirect_to_table(request: HttpRequest, experiment: Experiment) -> HttpResponse:
    return redirect(f"{experiment.get_absolute_url()}?{request.GET.urlencode()}".rstrip("?"))

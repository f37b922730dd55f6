"""What is done with the ticked runs. The address carries the table's filter and order."""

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
_DONE = {
    "cancel": "The ticked runs that had not ended are being cancelled.",
    "pause": "The ticked runs that waited in the portal are paused.",
    "resume": "The ticked runs that were paused may start again.",
    "rerun": "The ticked runs that had failed, been lost or been cancelled will run again.",
}


@require_POST
def act(request: HttpRequest, pk: int, verb: str) -> HttpResponse:
    needs, action = ACTIONS[verb]
    experiment = find_experiment(request, pk, needs)
    try:
        # A subquery, as there can be more runs than a statement takes values.
        ids = _ticked(request, experiment).values_list("pk", flat=True)
        action(experiment, current_user(request), cast(Collection[int], ids))
    except (ActionError, FilterError) as error:
        messages.error(request, str(error))
    else:
        messages.success(request, _DONE[verb])
    return _back(request, experiment)


@require_POST
def open_in(request: HttpRequest, pk: int) -> HttpResponse:
    """On to the comparison, TensorBoard or the form."""
    experiment = find_experiment(request, pk)
    try:
        ordering = RunQuery.read(request.GET).ordering
        ranked = ranking.rank(_ticked(request, experiment), ordering, experiment)
        ids = ranked.ids(0, MAX_COMPARED_RUNS + 1)
        if len(ids) > MAX_COMPARED_RUNS:
            raise ActionError(f"That takes at most {MAX_COMPARED_RUNS} runs. Tick fewer.")
    except (ActionError, FilterError) as error:
        messages.error(request, str(error))
        return _back(request, experiment)
    place, runs = request.POST.get("in"), urlencode({"run": ids}, doseq=True)
    if place == "board":
        return redirect("compare-board", ",".join(map(str, ids)))
    if place in ("clone", "seeds"):
        seeds = f"&seeds={SEEDS}" if place == "seeds" else ""
        return redirect(f"{reverse('submit')}?clone={pk}&{runs}{seeds}")
    return redirect(f"{reverse('compare')}?{runs}")


def _ticked(request: HttpRequest, experiment: Experiment) -> QuerySet[Run]:
    if "all" in request.POST:
        runs = RunQuery.read(request.GET).narrow(experiment.runs.all(), experiment)
    else:
        ids = [it for it in request.POST.getlist("run") if it.isdecimal() and len(it) < 19]
        runs = experiment.runs.filter(pk__in=ids)
    if not runs.exists():
        raise ActionError("Tick some runs first.")
    return runs


def _back(request: HttpRequest, experiment: Experiment) -> HttpResponse:
    return redirect(f"{experiment.get_absolute_url()}?{request.GET.urlencode()}".rstrip("?"))

"""CSV downloads."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import redirect
from django.views.decorators.http import require_safe

from experiments.queries import export
from experiments.queries.run_filters import FilterError
from experiments.queries.runs import RunQuery
from portal.web.access import find_experiment, find_run


@require_safe
def runs(request: HttpRequest, pk: int, *, as_points: bool = False) -> HttpResponseBase:
    experiment = find_experiment(request, pk)
    try:
        ranked = RunQuery.read(request.GET).rank(experiment)
    except FilterError as error:
        messages.error(request, str(error))
        return redirect(experiment)
    if as_points:
        return export.points(experiment.name, ranked.batches(), _tag(request))
    return export.runs(experiment, ranked)


def points(request: HttpRequest, pk: int) -> HttpResponseBase:
    return runs(request, pk, as_points=True)


@require_safe
def run_points(request: HttpRequest, pk: int) -> HttpResponseBase:
    return export.run_points(find_run(request, pk), _tag(request))


def _tag(request: HttpRequest) -> str:
    return request.GET.get("tag", "").replace("\0", "")

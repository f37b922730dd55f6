"""Downloads of tables and points."""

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
    query, asked = RunQuery.read(request.GET), request.GET.copy()
    (*_, kind) = asked.pop("table", ["runs"])
    try:
        if as_points:
            return export.points(experiment.name, query.rank(experiment).batches(), _tag(request))
        if kind not in export.TABLES:
            raise FilterError(f"Export one of {', '.join(export.TABLES)}.")
        return export.table(experiment, query, kind, asked.getlist("column"))
    except FilterError as error:
        messages.error(request, str(error))
        return redirect(f"{experiment.get_absolute_url()}?{asked.urlencode()}".rstrip("?"))


def points(request: HttpRequest, pk: int) -> HttpResponseBase:
    return runs(request, pk, as_points=True)


@require_safe
def run_points(request: HttpRequest, pk: int) -> HttpResponseBase:
    return export.run_points(find_run(request, pk), _tag(request))


def _tag(request: HttpRequest) -> str:
    return request.GET.get("tag", "").replace("\0", "")

"""Any chart as SVG or PDF. The drawing modules are imported late, as they load matplotlib."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NoReturn

from django.http import HttpResponse
from django.urls import path
from django.utils.http import content_disposition_header
from django.utils.text import slugify
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import exceptions, serializers
from rest_framework.request import Request

from experiments.errors import ActionError
from experiments.models import Run
from experiments.queries import chart_lines, charts, overlay, sweep, timeline, usage_charts
from portal.api.base import validated
from portal.api.charts import (
    BaseChartView,
    OverlayQuerySerializer,
    ViewQuerySerializer,
    id_list,
    view_of,
)

POINTS = 2000  # of each curve
FIRST_SOURCES = 8
MAX_NAMES = 20  # that an error lists
_TYPES = {"svg": "image/svg+xml", "pdf": "application/pdf"}
_FILES = {(200, it): OpenApiTypes.BINARY for it in _TYPES.values()}

Query = dict[str, Any]


class NumberWithinField(serializers.FloatField):
    def to_internal_value(self, data: Any) -> float:
        if (value := super().to_internal_value(data)) != value:  # NaN passes any bounds
            self.fail("invalid")
        return value


class FigureQuerySerializer(serializers.Serializer[Any]):
    format = serializers.ChoiceField(list(_TYPES), default="svg")
    name = serializers.CharField(
        required=False, trim_whitespace=False, help_text="Which of its kind; by default the first."
    )
    log = serializers.BooleanField(default=False, help_text="A log scale for the values.")
    width = NumberWithinField(min_value=2, max_value=20, default=5.5, help_text="In inches.")
    height = NumberWithinField(min_value=1.5, max_value=20, default=3.2, help_text="Less legend.")


class CurveFigureQuerySerializer(FigureQuerySerializer, ViewQuerySerializer):
    line = id_list("Ids from `lines`. By default all, or a run's first eight.", required=False)
    smoothing = NumberWithinField(min_value=0, max_value=0.999, default=0)


class RunFigureQuerySerializer(CurveFigureQuerySerializer):
    chart = serializers.ChoiceField(["curves", "usage", "timeline"], default="curves")
    node = serializers.ListField(
        child=serializers.CharField(), required=False, max_length=100, help_text="For `usage`."
    )


class OverlayFigureQuerySerializer(CurveFigureQuerySerializer, OverlayQuerySerializer):
    group = serializers.BooleanField(default=True, help_text="Seeds as a mean with a band.")


class AnalysisFigureQuerySerializer(FigureQuerySerializer):
    chart = serializers.ChoiceField(
        ["progress", "importance", "parameter", "parallel"], default="progress"
    )


class RunFigureView(BaseChartView):
    @extend_schema(
        operation_id="runs_figure", parameters=[RunFigureQuerySerializer], responses=_FILES
    )
    def get(self, request: Request, pk: int) -> HttpResponse:
        """A chart of the run, fit to print: a metric, a resource, or a part of its timeline."""
        run, query = self.run(pk), validated(RunFigureQuerySerializer, request.query_params)
        return {"curves": _sources, "usage": _usage, "timeline": _timeline}[query["chart"]](
            run, query
        )


class OverlayFigureView(BaseChartView):
    @extend_schema(
        operation_id="overlay_figure", parameters=[OverlayFigureQuerySerializer], responses=_FILES
    )
    def get(self, request: Request) -> HttpResponse:
        """A metric of several runs or groups, fit to print."""
        query = validated(OverlayFigureQuerySerializer, request.query_params)
        runs = chart_lines.select(*self.selection(query), query["best"], grouped=query["group"])
        lines = chart_lines.lines(runs, grouped=query["group"], described=True)
        lines = [it for it in lines if it.id in (query.get("line") or [it.id])]
        view = view_of(query, _chosen(query, [it.tag for it in charts.charts(runs)]), POINTS)
        names = {it.id: (it.name, len(it.members)) for it in lines}
        return _curves(overlay.curves(lines, view), names, view, query)


class AnalysisFigureView(BaseChartView):
    @extend_schema(
        operation_id="experiments_analysis_figure",
        parameters=[AnalysisFigureQuerySerializer],
        responses=_FILES,
    )
    def get(self, request: Request, pk: int) -> HttpResponse:
        """A chart of the experiment's analysis, fit to print."""
        from portal.figures import analysis

        experiment = self.experiment(pk)
        query = validated(AnalysisFigureQuerySerializer, request.query_params)
        found, name = sweep.analyse(experiment), query["chart"]
        if not found.best_so_far:
            _refuse("No run has ended with an objective.")
        if name == "progress":
            return _file(partial(analysis.progress, found=found, log=query["log"]), name, query)
        if not found.parameters:
            _refuse("No parameter varies between its runs.")
        if name == "parallel":
            return _file(partial(analysis.parallel, found=found), name, query)
        if name == "importance":
            if not found.importance:
                _refuse(f"It takes {found.min_runs} ended runs, with objectives that differ.")
            return _file(partial(analysis.importance, found=found), name, query)
        columns = {it.name: it for it in found.parameters}
        column = columns[_chosen(query, list(columns))]
        draw = partial(analysis.parameter, found=found, column=column, log=query["log"])
        return _file(draw, column.name, query)


def _sources(run: Run, query: Query) -> HttpResponse:
    view = view_of(query, _chosen(query, [it.tag for it in charts.charts([run])]), POINTS)
    sources = {it.id: it.name for it in charts.sources(run)}
    having = set(run.series.filter(tag=view.tag).values_list("source", flat=True))
    ids = (
        query.get("line") or [pk for pk, name in sources.items() if name in having][:FIRST_SOURCES]
    )
    names = {pk: (name, 1) for pk, name in sources.items() if pk in ids}
    return _curves(overlay.of_sources(run, list(names), view), names, view, query)


def _usage(run: Run, query: Query) -> HttpResponse:
    name = _chosen(query, list(usage_charts.CHARTS))
    nodes, found = usage_charts.curves(run, name, query.get("node", []))
    view = view_of(query | {"x": "time"}, usage_charts.CHARTS[name][0], POINTS)
    return _curves(found, {place: (node, 1) for place, node in enumerate(nodes)}, view, query)


def _timeline(run: Run, query: Query) -> HttpResponse:
    from portal.figures import analysis, paper

    summary = run.attempts.values_list("timeline", flat=True).last()
    found = {it.title: it for it in timeline.charts(summary)} if summary else {}
    chart = found[_chosen(query, list(found))]
    names, labels = [it.label for it in chart.bars], [it.value for it in chart.bars]

    def draw(axes: Any) -> None:
        analysis.bars(axes, names, [it.amount for it in chart.bars], labels, paper.TONES[:1])
        axes.set(title=chart.title, xlabel=chart.unit)

    return _file(draw, chart.title, query)


def _chosen(query: Query, names: Sequence[str]) -> str:
    if not names:
        _refuse("There is no such chart yet.")
    if (name := query.get("name", names[0])) not in names:
        listed = ", ".join(names[:MAX_NAMES]) + ", …" * (len(names) > MAX_NAMES)
        raise exceptions.ValidationError(
            {"name": f"There is no chart {name}. Choose from {listed}."}
        )
    return str(name)


def _refuse(cause: str) -> NoReturn:
    raise ActionError(f"There is nothing to draw. {cause}")


def _curves(
    found: list[overlay.Curve],
    names: Mapping[int, tuple[str, int]],
    view: overlay.View,
    query: Query,
) -> HttpResponse:
    from portal.figures import curves

    if not (drawn := [it for it in found if len(it.x)]):
        _refuse(f"The chosen lines have no {'timed ' * view.by_time}points of {view.tag}.")
    style = {"smoothing": query["smoothing"], "log": query["log"]}
    return _file(
        partial(curves.draw, curves=drawn, names=names, view=view, **style), view.tag, query
    )


def _file(draw: Callable[[Any], None], name: str, query: Query) -> HttpResponse:
    from portal.figures import paper

    try:
        content = paper.render(draw, query["format"], query["width"], query["height"])
    except (OverflowError, ValueError):  # matplotlib's, near the largest float
        _refuse("Its values span more than an axis can.")
    filename = f"{slugify(name.replace('/', ' '))[:80] or 'chart'}.{query['format']}"
    disposition = content_disposition_header(True, filename) or "attachment"
    return HttpResponse(
        content, _TYPES[query["format"]], headers={"Content-Disposition": disposition}
    )


urlpatterns = [
    path("runs/<int:pk>/figure/", RunFigureView.as_view(), name="run-figure"),
    path("overlay/figure/", OverlayFigureView.as_view(), name="overlay-figure"),
    path(
        "experiments/<int:pk>/analysis/figure/",
        AnalysisFigureView.as_view(),
        name="analysis-figure",
    ),
]

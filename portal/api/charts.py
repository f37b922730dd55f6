"""/runs/{id}/charts/ and /overlay/: the list of charts, and one chart's points."""

from collections.abc import Sequence
from typing import Any

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import exceptions, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from experiments.metrics import scalars
from experiments.models import Experiment, Run, Series
from experiments.queries import charts, comparison, overlay
from experiments.readers.points import Points
from portal.api.base import BaseAPIView, validated
from portal.api.filters import MAX_INTEGER
from portal.api.metrics import NumberField

MAX_POINTS = 5000


def id_list(help_text: str, *, required: bool = True) -> serializers.ListField:
    return serializers.ListField(
        child=serializers.IntegerField(min_value=0, max_value=MAX_INTEGER),
        min_length=int(required),
        max_length=comparison.MAX_RUNS,
        required=required,
        help_text=help_text,
    )


class OverlayQuerySerializer(serializers.Serializer[Any]):
    run = id_list("Runs of any experiments.", required=False)
    experiment = serializers.IntegerField(
        min_value=0,
        max_value=MAX_INTEGER,
        required=False,
        help_text="Adds its best and running runs.",
    )
    best = serializers.IntegerField(min_value=0, max_value=50, default=5, help_text="Of each.")


class PointsQuerySerializer(serializers.Serializer[Any]):
    tag = serializers.CharField(trim_whitespace=False, allow_blank=True)
    line = id_list("Ids from `lines`.")
    points = serializers.IntegerField(
        min_value=1, max_value=MAX_POINTS, default=1000, help_text="For each curve."
    )

    def get_fields(self) -> dict[str, Any]:
        return super().get_fields() | {  # `from` cannot be an attribute's name
            name: serializers.IntegerField(
                min_value=-MAX_INTEGER, max_value=MAX_INTEGER, required=False
            )
            for name in ("from", "to")
        }


class AttemptMarkSerializer(serializers.Serializer[Any]):
    attempt = serializers.IntegerField()
    step = serializers.IntegerField()


class ChartSerializer(serializers.Serializer[Any]):
    tag = serializers.CharField()
    count = serializers.IntegerField(help_text="Points, in all sources.")
    last_time = serializers.FloatField()
    attempts = AttemptMarkSerializer(many=True, help_text="Empty in an overlay.")


class ChartLineSerializer(serializers.Serializer[Any]):
    id = serializers.IntegerField()
    name = serializers.CharField()


class ChartsSerializer(serializers.Serializer[Any]):
    finished = serializers.BooleanField()
    lines = ChartLineSerializer(many=True)
    charts = ChartSerializer(many=True)


class ChartCurveSerializer(serializers.Serializer[Any]):
    line = serializers.IntegerField()
    source = serializers.CharField()  # type: ignore[assignment]
    count = serializers.IntegerField()
    steps = serializers.ListField(child=serializers.IntegerField())
    values = serializers.ListField(child=NumberField())


class ChartPointsSerializer(serializers.Serializer[Any]):
    curves = ChartCurveSerializer(many=True)


class BaseChartView(BaseAPIView):
    def run(self, pk: int) -> Run:
        return get_object_or_404(Run.objects.restrict(self.user), pk=pk)

    def runs(self, ids: Sequence[int]) -> list[Run]:
        runs = comparison.visible(self.user, ids)
        if missing := set(ids) - {run.pk for run in runs}:
            raise exceptions.NotFound(f"There is no run {min(missing)} that you can see.")
        return runs

    def experiment(self, pk: int) -> Experiment:
        return get_object_or_404(Experiment.objects.restrict(self.user), pk=pk)


class RunChartsView(BaseChartView):
    @extend_schema(operation_id="runs_charts", responses=ChartsSerializer)
    def get(self, request: Request, pk: int) -> Response:
        """The run's tags and sources, and the steps at which later attempts took over."""
        run = self.run(pk)
        found = {"lines": charts.sources(run), "charts": charts.charts([run], marked=True)}
        return Response(ChartsSerializer({"finished": run.finished, **found}).data)


class RunChartPointsView(BaseChartView):
    @extend_schema(
        operation_id="runs_charts_points",
        parameters=[PointsQuerySerializer],
        responses=ChartPointsSerializer,
    )
    def get(self, request: Request, pk: int) -> Response:
        """One tag's curves, from the chosen sources."""
        run, query = self.run(pk), validated(PointsQuerySerializer, request.query_params)
        return _points(charts.of_sources(run, query["tag"], query["line"]), query)


class OverlayView(BaseChartView):
    @extend_schema(
        operation_id="overlay", parameters=[OverlayQuerySerializer], responses=ChartsSerializer
    )
    def get(self, request: Request) -> Response:
        """The tags of several runs, each of which is a line."""
        query = validated(OverlayQuerySerializer, request.query_params)
        runs, finished = self.runs(query.get("run", [])), True
        if "experiment" in query:
            experiment = self.experiment(query["experiment"])
            runs = list(dict.fromkeys([*charts.leaders(experiment, query["best"]), *runs]))
            finished = experiment.finished
        finished = finished and all(run.finished for run in runs)
        found = {"lines": charts.run_lines(runs), "charts": charts.charts(runs)}
        return Response(ChartsSerializer({"finished": finished, **found}).data)


class OverlayPointsView(BaseChartView):
    @extend_schema(
        operation_id="overlay_points",
        parameters=[PointsQuerySerializer],
        responses=ChartPointsSerializer,
    )
    def get(self, request: Request) -> Response:
        """One tag's curves: for each run, the mean across its ranks or nodes, as its objective."""
        query = validated(PointsQuerySerializer, request.query_params)
        found = overlay.curves(
            self.runs(query["line"]),
            query["tag"],
            query["points"],
            query.get("from"),
            query.get("to"),
        )
        return Response(
            {"curves": [_curve(it.run, it.source, it.count, it.points) for it in found]}
        )


def _curve(line: int, source: str, count: int, points: Points) -> dict[str, Any]:
    steps, values = points["step"].tolist(), points["value"].tolist()
    return {"line": line, "source": source, "count": count, "steps": steps, "values": values}


def _points(chosen: list[tuple[int, Series]], query: dict[str, Any]) -> Response:
    lines = {series: line for line, series in chosen}
    found = [
        _curve(lines[series], series.source, series.count, points)
        for series, points in scalars.read(
            lines, query["points"], query.get("from"), query.get("to")
        )
    ]
    return Response({"curves": found})

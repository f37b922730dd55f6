"""/runs/{id}/charts/ and /overlay/: the list of charts, and one chart's points."""

from collections.abc import Sequence
from typing import Any

from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import exceptions, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from experiments.models import Experiment, Run
from experiments.queries import changes, chart_lines, charts, comparison, overlay
from experiments.services import watching
from portal import polling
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
    experiment = id_list("Adds the best and the running runs of each.", required=False)
    best = serializers.IntegerField(min_value=0, max_value=50, default=5, help_text="Of each.")
    group = serializers.BooleanField(
        default=False, help_text="One line for runs that differ only in their seed."
    )


class ViewQuerySerializer(serializers.Serializer[Any]):
    x = serializers.ChoiceField(
        ["step", "time"], default="step", help_text="`time` is the seconds that a run has run."
    )

    def get_fields(self) -> dict[str, Any]:
        return super().get_fields() | {  # `from` cannot be an attribute's name
            name: serializers.IntegerField(
                min_value=-MAX_INTEGER, max_value=MAX_INTEGER, required=False, help_text="On `x`."
            )
            for name in ("from", "to")
        }


class PointsQuerySerializer(ViewQuerySerializer):
    tag = serializers.CharField(trim_whitespace=False, allow_blank=True)
    line = id_list("Ids from `lines`.")
    points = serializers.IntegerField(
        min_value=1, max_value=MAX_POINTS, default=1000, help_text="For each curve."
    )


class OverlayPointsQuerySerializer(PointsQuerySerializer, OverlayQuerySerializer):
    """With `group`, give the query that listed the lines too."""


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
    runs = serializers.ListField(
        child=serializers.IntegerField(), required=False, help_text="In an overlay."
    )


class ChartsSerializer(serializers.Serializer[Any]):
    finished = serializers.BooleanField()
    lines = ChartLineSerializer(many=True)
    charts = ChartSerializer(many=True)


class ChartCurveSerializer(serializers.Serializer[Any]):
    line = serializers.IntegerField()
    source = serializers.CharField()  # type: ignore[assignment]
    count = serializers.IntegerField()
    variant = serializers.CharField(help_text="Tells apart the curves of one line.")
    steps = serializers.ListField(child=serializers.IntegerField(), required=False)
    seconds = serializers.ListField(
        child=serializers.FloatField(), required=False, help_text="With `x=time`, for `steps`."
    )
    values = serializers.ListField(child=NumberField())
    std = serializers.ListField(
        child=NumberField(), allow_null=True, help_text="The sample's, if this is a group's mean."
    )
    runs = serializers.IntegerField(help_text="How many are in that mean.")
    member = serializers.BooleanField(
        help_text="It is one run of a group, where the mean does not cover it."
    )


class ChartPointsSerializer(serializers.Serializer[Any]):
    curves = ChartCurveSerializer(many=True)


class BaseChartView(BaseAPIView):
    def run(self, pk: int) -> Run:
        run = get_object_or_404(Run.objects.restrict(self.user).select_related("experiment"), pk=pk)
        watching.watch(run.experiment)
        return run

    def runs(self, ids: Sequence[int]) -> list[Run]:
        runs = comparison.visible(self.user, ids) if ids else []
        if missing := set(ids) - {run.pk for run in runs}:
            raise exceptions.NotFound(f"There is no run {min(missing)} that you can see.")
        for experiment in {run.experiment for run in runs}:
            watching.watch(experiment)
        return runs

    def experiment(self, pk: int) -> Experiment:
        experiment = get_object_or_404(Experiment.objects.restrict(self.user), pk=pk)
        watching.watch(experiment)
        return experiment

    def selection(self, query: dict[str, Any]) -> tuple[list[Experiment], list[Run]]:
        experiments = [self.experiment(pk) for pk in dict.fromkeys(query.get("experiment", []))]
        return experiments, self.runs(query.get("run", []))


class RunChartsView(BaseChartView):
    @extend_schema(operation_id="runs_charts", responses=ChartsSerializer)
    def get(self, request: Request, pk: int) -> HttpResponse:
        """The run's tags and sources, and the steps at which later attempts took over."""
        run = self.run(pk)

        def build() -> Response:
            found = ChartSerializer(charts.charts([run], marked=True), many=True).data
            lines = [vars(it) for it in charts.sources(run)]
            return Response({"finished": run.finished, "lines": lines, "charts": found})

        return polling.respond(request, changes.of_runs([pk]), build)


class RunChartPointsView(BaseChartView):
    @extend_schema(
        operation_id="runs_charts_points",
        parameters=[PointsQuerySerializer],
        responses=ChartPointsSerializer,
    )
    def get(self, request: Request, pk: int) -> Response:
        """One tag's curves, from the chosen sources."""
        run, query = self.run(pk), validated(PointsQuerySerializer, request.query_params)
        view = view_of(query, query["tag"], query["points"])
        return _points(overlay.of_sources(run, query["line"], view), view)


class OverlayView(BaseChartView):
    @extend_schema(
        operation_id="overlay", parameters=[OverlayQuerySerializer], responses=ChartsSerializer
    )
    def get(self, request: Request) -> HttpResponse:
        """The tags of several runs. Each run or group is a line."""
        query = validated(OverlayQuerySerializer, request.query_params)
        experiments, chosen = self.selection(query)

        def build() -> Response:
            runs = chart_lines.select(experiments, chosen, query["best"], grouped=query["group"])
            found = {
                "finished": all(
                    [*(it.finished for it in experiments), *(it.finished for it in runs)]
                ),
                "lines": chart_lines.lines(runs, grouped=query["group"]),
                "charts": charts.charts(runs),
            }
            return Response(ChartsSerializer(found).data)

        version = changes.of_runs([run.pk for run in chosen])
        version += [row for it in experiments for row in changes.of_experiment(it.pk)]
        return polling.respond(request, version, build)


class OverlayPointsView(BaseChartView):
    @extend_schema(
        operation_id="overlay_points",
        parameters=[OverlayPointsQuerySerializer],
        responses=ChartPointsSerializer,
    )
    def get(self, request: Request) -> Response:
        """One tag's curves. A run's is the mean across its ranks or nodes, as its objective is."""
        query = validated(OverlayPointsQuerySerializer, request.query_params)
        runs = self.runs(query["line"])
        if query["group"] and (query.get("experiment") or query.get("run")):
            runs = chart_lines.select(*self.selection(query), query["best"], grouped=True)
        lines = chart_lines.lines(runs, grouped=query["group"])
        view = view_of(query, query["tag"], query["points"])
        return _points(overlay.curves([it for it in lines if it.id in query["line"]], view), view)


def view_of(query: dict[str, Any], tag: str, points: int) -> overlay.View:
    return overlay.View(tag, points, query["x"] == "time", query.get("from"), query.get("to"))


def _points(curves: list[overlay.Curve], view: overlay.View) -> Response:
    found = [
        {
            "line": it.line,
            "source": it.source,
            "variant": it.variant,
            "count": it.count,
            "seconds" if view.by_time else "steps": it.x.tolist(),
            "values": it.y.tolist(),
            "std": None if it.std is None else it.std.tolist(),
            "runs": it.runs,
            "member": it.is_member,
        }
        for it in curves
    ]
    return Response({"curves": found})

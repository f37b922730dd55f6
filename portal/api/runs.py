"""/runs/"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from django.db.models import QuerySet
from django.http import HttpResponse, HttpResponseBase
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from experiments.metrics import recorded_settings, searched
from experiments.models import Attempt, Experiment, Run
from experiments.queries import evidence
from experiments.services import actions
from portal import downloads
from portal.api import logs, metrics
from portal.api.base import ID, BaseViewSet, PageURLField, validated
from portal.api.filters import RunFilter
from portal.api.flat_lists import FlatListSerializer
from portal.api.picked_numbers import PatternPreviewMixin
from portal.api.run_usage import UsageTotalsField
from portal.api.timelines import TimelineMixin
from portal.api.updates import RunUpdateMixin

_FILE = OpenApiParameter("file", int, OpenApiParameter.PATH)
METRIC_HELP = "What all the experiment's runs are ranked by. Null until that is known."


class RankedBy(NamedTuple):
    metric: str | None
    goal: str


def add_ranked_by(runs: Sequence[Any]) -> None:
    """Set `ranked_by` where it is missing, in one query for all."""
    missing = [run for run in runs if not hasattr(run, "ranked_by")]
    if not missing:
        return
    rows = Experiment.objects.filter(pk__in={run.experiment_id for run in missing}).order_by()
    found = {
        pk: RankedBy(metric or None, goal)
        for pk, metric, goal in rows.values_list("pk", "objective_metric", "objective_goal")
    }
    for run in missing:
        run.ranked_by = found.get(run.experiment_id, RankedBy(None, "min"))


class RunListSerializer(FlatListSerializer):
    def to_representation(self, data: Any) -> list[Any]:
        add_ranked_by(runs := list(data))
        return super().to_representation(runs)


class RunSerializer(serializers.ModelSerializer[Run]):
    url = PageURLField()
    finished = serializers.BooleanField()
    paused = serializers.BooleanField(source="is_paused")
    params = serializers.DictField()
    objective = metrics.NumberField(allow_null=True)
    seconds = serializers.FloatField(allow_null=True)
    objective_metric = serializers.CharField(
        source="ranked_by.metric", allow_null=True, help_text=METRIC_HELP
    )
    objective_goal = serializers.ChoiceField(["min", "max"], source="ranked_by.goal")
    usage = UsageTotalsField()
    group = serializers.SerializerMethodField(help_text="The `id` of its group.")

    def get_group(self, run: Run) -> int:
        return run.group_number or run.number

    def to_representation(self, run: Run) -> dict[str, Any]:
        add_ranked_by([run])
        return super().to_representation(run)

    class Meta:
        model = Run
        list_serializer_class = RunListSerializer
        fields = [
            *("id", "url", "experiment", "number", "label", "state", "finished", "reason"),
            *("message", "exit_code", "params", "objective", "started_at", "finished_at"),
            *("objective_metric", "objective_goal", "paused", "notes", "seconds", "usage"),
            *("continues", "input_run", "group"),
        ]


class AttemptSerializer(serializers.ModelSerializer[Attempt]):
    hosts = serializers.ListField(child=serializers.CharField())
    seconds = serializers.FloatField(allow_null=True)

    class Meta:
        model = Attempt
        fields = [
            *("number", "job", "outcome", "hosts", "started_at", "ended_at"),
            *("exit_code", "signal", "failed_rank", "seconds"),
        ]


class FindingSerializer(serializers.Serializer[Any]):
    code = serializers.CharField()
    title = serializers.CharField()
    evidence = serializers.CharField()
    advice = serializers.CharField()
    rank = serializers.IntegerField(allow_null=True)


class RunDetailSerializer(RunSerializer):
    warnings = serializers.ListField(child=serializers.CharField())
    attempts = AttemptSerializer(many=True)
    diagnosis = serializers.SerializerMethodField()
    recorded_settings = serializers.SerializerMethodField(
        help_text="The config that the script gave its tracker, such as W&B or MLflow."
    )

    class Meta(RunSerializer.Meta):
        fields = [
            *RunSerializer.Meta.fields,
            "warnings",
            "attempts",
            "diagnosis",
            "recorded_settings",
        ]

    def get_recorded_settings(self, run: Run) -> dict[str, Any]:
        return recorded_settings.of_run(run)

    @extend_schema_field(FindingSerializer(many=True))
    def get_diagnosis(self, run: Run) -> Any:
        return FindingSerializer(evidence.findings(run), many=True).data


class RunViewSet(RunUpdateMixin, PatternPreviewMixin, TimelineMixin, BaseViewSet[Run]):
    """The runs that you may see."""

    filterset_class = RunFilter

    def get_queryset(self) -> QuerySet[Run]:
        return Run.objects.restrict(self.user)

    def get_serializer_class(self) -> type[RunSerializer]:
        return RunSerializer if self.action == "list" else RunDetailSerializer

    @extend_schema(request=None)
    @action(["POST"], detail=True)
    def cancel(self, request: Request, pk: str) -> Response:
        """Cancel this run alone."""
        actions.cancel_run(self.get_permitted_object("edit"), self.user)
        return self.retrieve(request)

    @extend_schema(parameters=[metrics.MetricsQuerySerializer], responses=metrics.MetricsSerializer)
    @action(detail=True, url_path="metrics", url_name="metrics")
    def read_metrics(self, request: Request, pk: str) -> HttpResponse:
        """The run's curves, thinned so that spikes and NaNs stay."""
        points = metrics.as_json(
            self.get_object(), validated(metrics.MetricsQuerySerializer, request.query_params)
        )
        return HttpResponse(points, "application/json")

    @extend_schema(responses=metrics.MetricLocationsSerializer)
    @action(detail=True, url_path="metric-locations")
    def metric_locations(self, request: Request, pk: str) -> Response:
        """Where qboard looks for the run's metrics files. `metrics.paths` adds other folders."""
        locations = searched.where_looked(self.get_object())
        return Response(metrics.MetricLocationsSerializer(locations).data)

    @extend_schema(responses=metrics.ContentsSerializer)
    @action(detail=True)
    def sources(self, request: Request, pk: str) -> Response:
        """How much there is of each curve and of each event file's other records."""
        return Response(metrics.ContentsSerializer(metrics.contents(self.get_object())).data)

    @extend_schema(
        parameters=[_FILE, logs.ByteRangeQuerySerializer],
        responses={(200, "application/octet-stream"): OpenApiTypes.BINARY},
    )
    @action(detail=True, url_path=f"records/(?P<file>{ID})")
    def records(self, request: Request, pk: str, file: str) -> HttpResponse:
        """Bytes of an event file that holds only histograms, images, text and the like."""
        run, byte_range = (
            self.get_object(),
            validated(logs.ByteRangeQuerySerializer, request.query_params),
        )
        data = metrics.read_records(run, int(file), **byte_range)
        return HttpResponse(data, "application/octet-stream")

    @extend_schema(
        operation_id="runs_logs_list",
        parameters=[logs.LogListQuerySerializer],
        responses=logs.LogSerializer(many=True),
    )
    @action(detail=True, url_path="logs", url_name="logs", filterset_class=None)
    def list_logs(self, request: Request, pk: str) -> Response:
        """The logs of the run's ranks, launchers and jobs."""
        streams: QuerySet[Any] = logs.filtered(self.get_object(), request.query_params)
        page = self.paginate_queryset(streams)
        return self.get_paginated_response(logs.LogSerializer(page, many=True).data)

    @extend_schema(parameters=[_FILE, logs.ByteRangeQuerySerializer], responses=logs.TextSerializer)
    @action(detail=True, url_path=f"logs/(?P<file>{ID})")
    def log(self, request: Request, pk: str, file: str) -> Response:
        """A byte range of one log. Ask again from `next_offset` to follow it."""
        run, byte_range = (
            self.get_object(),
            validated(logs.ByteRangeQuerySerializer, request.query_params),
        )
        return Response(logs.TextSerializer(logs.read(run, int(file), **byte_range)).data)

    @extend_schema(parameters=[_FILE], responses={(200, "text/plain"): OpenApiTypes.BINARY})
    @action(detail=True, url_path=f"logs/(?P<file>{ID})/download")
    def download_log(self, request: Request, pk: str, file: str) -> HttpResponseBase:
        """All that the portal has of one log, as it was written."""
        return downloads.log(self.get_object(), int(file))

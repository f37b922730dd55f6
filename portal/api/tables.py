"""Exports, actions on some of an experiment's runs, and the overview."""

from typing import Any

from django.db.models import QuerySet
from django.http import StreamingHttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.exceptions import ValidationError
from rest_framework.request import Request
from rest_framework.response import Response

from experiments.models import Experiment, Run
from experiments.models.states import RunState
from experiments.queries import export, overview
from experiments.queries.ranking import Ranking
from experiments.queries.run_filters import FilterError
from experiments.queries.runs import ACTIONS, RunQuery
from portal.api import filters
from portal.api.base import BaseAPIView, BaseViewSet, PageURLField, StrictSerializer, validated
from portal.api.runs import RunSerializer

MAX_SELECTED_RUNS = 10_000
_CSV = {(200, "text/csv"): OpenApiTypes.STR}


class RunsQuerySerializer(serializers.Serializer[Any]):
    state = serializers.ListField(child=serializers.ChoiceField(RunState.choices), required=False)
    reason = serializers.CharField(required=False)
    q = serializers.CharField(required=False, help_text=filters.Q_HELP)
    ordering = serializers.CharField(required=False, help_text=filters.ORDERING_HELP)


class PointsExportQuerySerializer(serializers.Serializer[Any]):
    tag = serializers.CharField(default="", trim_whitespace=False, help_text="Only this metric.")


class ChosenRunsSerializer(StrictSerializer):
    runs = serializers.ListField(
        child=serializers.IntegerField(min_value=1, max_value=filters.MAX_INTEGER),
        min_length=1,
        max_length=MAX_SELECTED_RUNS,
    )


class ChangedRunsSerializer(serializers.Serializer[Any]):
    runs = RunSerializer(many=True)


def _bulk_action(verb: str, summary: str) -> Any:
    @extend_schema(
        operation_id=f"experiments_runs_{verb}",
        description=summary,
        request=ChosenRunsSerializer,
        responses=ChangedRunsSerializer,
    )
    def handle(self: "ExperimentRunsViewSet", request: Request, pk: str) -> Response:
        needs, act = ACTIONS[verb]
        experiment = self.get_permitted_object(needs)
        ids = validated(ChosenRunsSerializer, request.data)["runs"]
        runs = experiment.runs.filter(pk__in=ids)
        if unknown := sorted(set(ids) - set(runs.values_list("pk", flat=True))):
            named = ", ".join(map(str, unknown[:10]))
            raise ValidationError({"runs": f"This experiment has no run {named}."})
        act(experiment, self.user, ids)
        return Response(ChangedRunsSerializer({"runs": runs}, context={"request": request}).data)

    return handle


class ExperimentRunsViewSet(BaseViewSet[Experiment]):
    cancel = _bulk_action("cancel", "Cancel these runs. Those that have ended stay as they are.")
    pause = _bulk_action("pause", "Hold those of these runs that still wait in the portal.")
    resume = _bulk_action("resume", "Let those of these runs that are paused start.")
    rerun = _bulk_action("rerun", "Give those of these runs that failed another attempt.")

    def get_queryset(self) -> QuerySet[Experiment]:
        return Experiment.objects.restrict(self.user)

    @extend_schema(
        operation_id="experiments_export", parameters=[RunsQuerySerializer], responses=_CSV
    )
    def export(self, request: Request, pk: str) -> StreamingHttpResponse:
        """A row for each run, best first: its parameters, objective and last metrics."""
        experiment = self.get_object()
        return export.runs(experiment, self._ranked(experiment))

    @extend_schema(
        operation_id="experiments_export_points",
        parameters=[RunsQuerySerializer, PointsExportQuerySerializer],
        responses=_CSV,
    )
    def export_points(self, request: Request, pk: str) -> StreamingHttpResponse:
        """A row for each point of each run."""
        experiment, tag = (
            self.get_object(),
            validated(PointsExportQuerySerializer, request.query_params)["tag"],
        )
        return export.points(experiment.name, self._ranked(experiment).batches(), tag)

    def _ranked(self, experiment: Experiment) -> Ranking:
        try:
            return RunQuery(**validated(RunsQuerySerializer, self.request.query_params)).rank(
                experiment
            )
        except FilterError as error:
            raise ValidationError({error.field: str(error)}) from None


class RunExportViewSet(BaseViewSet[Run]):
    def get_queryset(self) -> QuerySet[Run]:
        return Run.objects.restrict(self.user).select_related("experiment")

    @extend_schema(
        operation_id="runs_export", parameters=[PointsExportQuerySerializer], responses=_CSV
    )
    def export(self, request: Request, pk: str) -> StreamingHttpResponse:
        """A row for each point."""
        return export.run_points(
            self.get_object(), validated(PointsExportQuerySerializer, request.query_params)["tag"]
        )


class FailureSerializer(serializers.ModelSerializer[Experiment]):
    url = PageURLField()

    class Meta:
        model = Experiment
        fields = ["id", "url", "name", "reason", "message", "finished_at"]


class TroubleSerializer(serializers.Serializer[Any]):
    title = serializers.CharField()
    detail = serializers.CharField()


class ClusterHealthSerializer(serializers.Serializer[Any]):
    cluster = serializers.CharField(source="account.cluster")
    account = serializers.IntegerField(source="account.pk")
    level = serializers.CharField(help_text="ok, untested, warning or error.")
    status = serializers.CharField()
    troubles = TroubleSerializer(many=True)
    running = serializers.IntegerField()
    queued = serializers.IntegerField()
    checked_at = serializers.DateTimeField(allow_null=True)


class OverviewSerializer(serializers.Serializer[Any]):
    experiments = serializers.DictField(child=serializers.IntegerField())
    runs = serializers.DictField(child=serializers.IntegerField())
    needs_me = serializers.IntegerField(help_text="Failures, and troubles with your accounts.")
    failed = serializers.IntegerField(help_text="Yours, in the last 7 days, and not archived.")
    failures = FailureSerializer(many=True, help_text="The latest of them.")
    clusters = ClusterHealthSerializer(many=True)


class OverviewView(BaseAPIView):
    @extend_schema(operation_id="overview", responses=OverviewSerializer)
    def get(self, request: Request) -> Response:
        """Unfinished experiments and runs by state, what needs you, and your clusters' health."""
        found = overview.overview(self.user)
        return Response(OverviewSerializer(found, context={"request": request}).data)

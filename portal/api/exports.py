"""The CSV exports of experiments and runs."""

from typing import Any

from django.db.models import QuerySet
from django.http import StreamingHttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.exceptions import ValidationError
from rest_framework.request import Request

from experiments.models import Experiment, Run
from experiments.models.states import RunState
from experiments.queries import export
from experiments.queries.ranking import Ranking
from experiments.queries.run_filters import FilterError
from experiments.queries.runs import RunQuery
from portal.api import filters
from portal.api.base import BaseViewSet, validated

_CSV = {(200, "text/csv"): OpenApiTypes.STR}


class RunsQuerySerializer(serializers.Serializer[Any]):
    state = serializers.ListField(child=serializers.ChoiceField(RunState.choices), required=False)
    reason = serializers.CharField(required=False)
    q = serializers.CharField(required=False, help_text=filters.Q_HELP)
    ordering = serializers.CharField(required=False, help_text=filters.ORDERING_HELP)


class PointsExportQuerySerializer(serializers.Serializer[Any]):
    tag = serializers.CharField(default="", trim_whitespace=False, help_text="Only this metric.")


class ExperimentExportViewSet(BaseViewSet[Experiment]):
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

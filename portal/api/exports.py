"""The exports of experiments and runs."""

from collections.abc import Iterator
from contextlib import contextmanager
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


class TableQuerySerializer(serializers.Serializer[Any]):
    table = serializers.ChoiceField(
        export.TABLES, default="runs", help_text="CSV of runs or groups, or a table for a paper."
    )
    column = serializers.ListField(
        child=serializers.CharField(),
        default=list,
        help_text="For Markdown and LaTeX: params.NAME or metrics.TAG, in place of the usual ones.",
    )


class PointsExportQuerySerializer(serializers.Serializer[Any]):
    tag = serializers.CharField(default="", trim_whitespace=False, help_text="Only this metric.")


@contextmanager
def run_query(request: Request) -> Iterator[RunQuery]:
    """The request's filter and ordering. One that cannot be read is a bad request."""
    try:
        yield RunQuery(**validated(RunsQuerySerializer, request.query_params))
    except FilterError as error:
        raise ValidationError({error.field: str(error)}) from None


class ExperimentExportViewSet(BaseViewSet[Experiment]):
    def get_queryset(self) -> QuerySet[Experiment]:
        return Experiment.objects.restrict(self.user)

    @extend_schema(
        operation_id="experiments_export",
        parameters=[RunsQuerySerializer, TableQuerySerializer],
        responses=_CSV
        | {(200, it): OpenApiTypes.STR for it in ("text/markdown", "application/x-tex")},
    )
    def export(self, request: Request, pk: str) -> StreamingHttpResponse:
        """A row for each run, best first: its parameters, objective and last metrics."""
        experiment, asked = self.get_object(), validated(TableQuerySerializer, request.query_params)
        with run_query(request) as query:
            return export.table(experiment, query, asked["table"], asked["column"])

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
        with run_query(request) as query:
            return export.points(experiment.name, query.rank(experiment).batches(), tag)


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

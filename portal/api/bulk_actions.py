"""/experiments/{id}/runs/ACTION/: one action on several runs."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.exceptions import ValidationError
from rest_framework.request import Request
from rest_framework.response import Response

from experiments.models import Experiment
from experiments.queries.runs import ACTIONS
from portal.api import filters
from portal.api.base import BaseViewSet, StrictSerializer, validated
from portal.api.runs import RunSerializer

MAX_SELECTED_RUNS = 10_000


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
    def handle(self: "BulkActionViewSet", request: Request, pk: str) -> Response:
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


class BulkActionViewSet(BaseViewSet[Experiment]):
    cancel = _bulk_action("cancel", "Cancel these runs. Those that have ended stay as they are.")
    pause = _bulk_action("pause", "Hold those of these runs that the scheduler does not have yet.")
    resume = _bulk_action("resume", "Let those of these runs that are paused start.")
    rerun = _bulk_action(
        "rerun", "Give those of these runs that failed or were cancelled another attempt."
    )

    def get_queryset(self) -> QuerySet[Experiment]:
        return Experiment.objects.restrict(self.user)

"""The summary of a run's Horovod timeline."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import exceptions, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from experiments.models import Attempt, Run
from portal.api.base import BaseViewSet, validated


class AttemptQuerySerializer(serializers.Serializer[Any]):
    attempt = serializers.IntegerField(
        min_value=1, max_value=2**31 - 1, required=False, help_text="By default the latest."
    )


class TensorSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    seconds = serializers.FloatField()
    negotiation = serializers.FloatField()
    count = serializers.IntegerField()


class TimelineSerializer(serializers.Serializer[Any]):
    attempt = serializers.IntegerField()
    seconds = serializers.FloatField()
    events = serializers.IntegerField()
    cycles = serializers.IntegerField()
    negotiation = serializers.DictField(child=serializers.FloatField())
    operations = serializers.DictField(child=serializers.FloatField())
    activities = serializers.DictField(child=serializers.FloatField())
    tensors = TensorSerializer(many=True, help_text="The slowest.")
    last_ranks = serializers.DictField(
        child=serializers.IntegerField(), help_text="How often each rank was the last to be ready."
    )


class TimelineMixin(BaseViewSet[Run]):
    @extend_schema(parameters=[AttemptQuerySerializer], responses=TimelineSerializer)
    @action(detail=True)
    def timeline(self, request: Request, pk: str) -> Response:
        """The summary of the run's Horovod timeline, in seconds."""
        attempt = _attempt(self.get_object(), request)
        if not attempt.timeline:
            raise exceptions.NotFound(f"Attempt {attempt.number} has written no timeline.")
        return Response(TimelineSerializer(attempt.timeline | {"attempt": attempt.number}).data)


def _attempt(run: Run, request: Request) -> Attempt:
    started = run.attempts.exclude(started_at=None)
    if number := validated(AttemptQuerySerializer, request.query_params).get("attempt"):
        started = started.filter(number=number)
    if attempt := started.last():
        return attempt
    raise exceptions.NotFound("No such attempt has started.")

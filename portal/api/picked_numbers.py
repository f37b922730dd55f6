"""Making a curve from a number that the user picks in a line of a log."""

from typing import Any

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import exceptions, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from experiments.files import logs
from experiments.models import Experiment, Run
from experiments.readers import picker
from experiments.readers.patterns import MAX_PATTERN_LENGTH
from experiments.services import picked_numbers
from portal.api.base import BaseViewSet, StrictSerializer, validated
from portal.api.filters import MAX_INTEGER
from portal.api.metrics import NumberField

MAX_LINE_LENGTH = 10_000


class PickSerializer(StrictSerializer):
    log = serializers.IntegerField(
        min_value=0, max_value=MAX_INTEGER, help_text="The id of the log to try it on."
    )
    line = serializers.CharField(max_length=MAX_LINE_LENGTH, trim_whitespace=False)
    position = serializers.IntegerField(
        min_value=0, help_text="Of any character of the number in `line`, counted from 0."
    )
    name = serializers.CharField(help_text="For the curve.")
    step_position = serializers.IntegerField(
        min_value=0, required=False, help_text="Of the number that is the step, if one is."
    )


class PatternPreviewSerializer(serializers.Serializer[Any]):
    pattern = serializers.CharField(help_text="For `picked-numbers`, or for `metrics.patterns`.")
    steps = serializers.ListField(child=serializers.IntegerField())
    values = serializers.ListField(child=NumberField())


class PatternSerializer(StrictSerializer):
    pattern = serializers.CharField(max_length=MAX_PATTERN_LENGTH)


class PickedNumbersSerializer(serializers.Serializer[Any]):
    patterns = serializers.ListField(child=serializers.CharField())
    pending_runs = serializers.IntegerField(help_text="Whose logs are still to be read again.")


class PatternPreviewMixin(BaseViewSet[Run]):
    read_actions = ("preview_pattern",)

    @extend_schema(request=PickSerializer, responses=PatternPreviewSerializer)
    @action(["POST"], detail=True, url_path="pattern-preview", url_name="pattern-preview")
    def preview_pattern(self, request: Request, pk: str) -> Response:
        """The pattern for a number in a line, and its curve in one log. Nothing is stored."""
        run, pick = self.get_object(), validated(PickSerializer, request.data)
        log = get_object_or_404(logs.of_run(run), pk=pick.pop("log"))
        try:
            pattern = picker.pattern_from(**pick)
        except ValueError as error:
            raise exceptions.ValidationError(str(error)) from None
        points = picked_numbers.preview(log, pattern)
        steps, values = points["step"].tolist(), points["value"].tolist()
        return Response({"pattern": pattern, "steps": steps, "values": values})


class PickedNumbersMixin(BaseViewSet[Experiment]):
    @extend_schema(responses=PickedNumbersSerializer)
    @action(detail=True, url_path="picked-numbers", url_name="picked-numbers")
    def list_patterns(self, request: Request, pk: str) -> Response:
        """The patterns that were added after the submission."""
        return _patterns_response(self.get_object())

    @extend_schema(request=PatternSerializer, responses=PickedNumbersSerializer)
    @list_patterns.mapping.post
    def add_pattern(self, request: Request, pk: str) -> Response:
        """Apply a pattern from `pattern-preview` to the logs of all runs, stored and to come."""
        experiment = self.get_permitted_object("edit")
        picked_numbers.add(experiment, self.user, **validated(PatternSerializer, request.data))
        return _patterns_response(experiment)

    @extend_schema(parameters=[PatternSerializer], responses={200: PickedNumbersSerializer})
    @list_patterns.mapping.delete
    def remove_pattern(self, request: Request, pk: str) -> Response:
        """Remove a pattern and its curves."""
        experiment = self.get_permitted_object("edit")
        given = validated(PatternSerializer, request.query_params)
        picked_numbers.remove(experiment, self.user, given["pattern"])
        return _patterns_response(experiment)


def _patterns_response(experiment: Experiment) -> Response:
    patterns, pending = picked_numbers.picked(experiment), picked_numbers.pending_runs(experiment)
    return Response({"patterns": patterns, "pending_runs": pending})

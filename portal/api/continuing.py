"""/runs/{id}/continue/"""

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from experiments.services import continuing
from portal.api.base import StrictSerializer, validated
from portal.api.experiments import ExperimentDetailSerializer, created_response
from portal.api.runs import RunViewSet


class ContinueSerializer(StrictSerializer):
    set = serializers.DictField(
        default=dict, help_text='Changes to the experiment file, as in {"params.epochs": 200}.'
    )


class ContinueViewSet(RunViewSet):
    @extend_schema(
        operation_id="runs_continue",
        request=ContinueSerializer,
        responses={201: ExperimentDetailSerializer},
    )
    def continue_run(self, request: Request, pk: str) -> Response:
        """Train a finished run further, as a new experiment with a copy of the run's files."""
        run = self.get_permitted_object("operate")
        changes = validated(ContinueSerializer, request.data)["set"]
        return created_response(request, continuing.continue_run(run, self.user, changes))

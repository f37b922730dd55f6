"""/experiments/{id}/evaluate/"""

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from experiments.services import evaluating
from portal.api.base import StrictSerializer, validated
from portal.api.experiments import ExperimentDetailSerializer, ExperimentViewSet, created_response


class EvaluationSerializer(StrictSerializer):
    command = serializers.CharField(
        help_text="It finds the best run's files in $QBOARD_INPUT_DIR. For an experiment that "
        "runs a batch script, the text of a batch script."
    )


class EvaluateViewSet(ExperimentViewSet):
    @extend_schema(
        operation_id="experiments_evaluate",
        request=EvaluationSerializer,
        responses={201: ExperimentDetailSerializer},
    )
    def evaluate(self, request: Request, pk: str) -> Response:
        """Run a command on its best run, as a step with the same code, software and resources."""
        experiment = self.get_permitted_object("operate")
        command = validated(EvaluationSerializer, request.data)["command"]
        return created_response(request, evaluating.evaluate(experiment, self.user, command))

"""/runs/{id}/continue/"""

from django.urls import reverse
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from experiments.services import continuing
from portal.api.base import StrictSerializer, validated
from portal.api.experiments import ExperimentDetailSerializer, ExperimentViewSet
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
        experiment = continuing.continue_run(run, self.user, changes)
        view = ExperimentViewSet(request=request, action="retrieve", format_kwarg=None)
        shown = view.get_serializer(view.get_queryset().get(pk=experiment.pk)).data
        address = request.build_absolute_uri(reverse("api:experiment-detail", args=[experiment.pk]))
        return Response(shown, 201, headers={"Location": address})

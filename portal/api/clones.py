"""/experiments/{id}/clone/"""

from typing import Any

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from experiments.models import Experiment
from experiments.queries import right_sizing
from experiments.services import cloning
from experiments.spec.seeds import MAX_SEEDS
from portal.api.base import BaseAPIView, validated
from portal.users.authentication import is_read_only


class CloneQuerySerializer(serializers.Serializer[Any]):
    run = serializers.ListField(
        child=serializers.IntegerField(min_value=1, max_value=10**18),
        required=False,
        help_text="Make it a plan of just these runs.",
    )
    seeds = serializers.IntegerField(
        min_value=1,
        max_value=MAX_SEEDS,
        required=False,
        help_text="Repeat each run this many times with new seeds. With no `run`, that is a "
        "search's best run, or every run of a plan.",
    )
    right_size = serializers.BooleanField(
        default=False, help_text="Ask for the memory, walltime and CPUs that its runs needed."
    )


class CloneSerializer(serializers.Serializer[cloning.Clone]):
    document = serializers.DictField(help_text="A body for `POST /experiments/`.")
    withheld_env = serializers.ListField(
        child=serializers.CharField(),
        help_text="Variables that are left out, as only the submitter may see their values, "
        "and not with a read-only token.",
    )


class CloneView(BaseAPIView):
    @extend_schema(parameters=[CloneQuerySerializer], responses=CloneSerializer)
    def get(self, request: Request, pk: int) -> Response:
        """The experiment file of a copy. Nothing is submitted."""
        experiment = get_object_or_404(Experiment.objects.restrict(self.user), pk=pk)
        asked = validated(CloneQuerySerializer, request.query_params)
        clone = cloning.clone(experiment, self.user, asked.get("run", ()), asked.get("seeds", 0))
        if asked["right_size"]:
            right_sizing.apply(clone.document, experiment, asked.get("run", ()))
        if is_read_only(request):
            clone.withheld_env.extend(clone.document.pop("env", {}))
        return Response(CloneSerializer(clone).data)
